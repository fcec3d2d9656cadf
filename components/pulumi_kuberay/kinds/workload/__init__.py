"""What a RayJob and a RayService share: KubeRay makes a RayCluster for each."""

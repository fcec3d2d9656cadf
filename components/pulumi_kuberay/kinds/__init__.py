"""What a cluster, a job and a service each need of their own. `registry.py` lists them."""

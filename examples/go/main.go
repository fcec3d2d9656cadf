package main

import (
	"example.com/pulumi-kuberay/sdk/go/kuberay"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi/config"
)

func main() {
	pulumi.Run(func(ctx *pulumi.Context) error {
		namespace := config.Get(ctx, "namespace")
		if namespace == "" {
			namespace = "default"
		}
		train, err := kuberay.NewRayCluster(ctx, "train", &kuberay.RayClusterArgs{
			Namespace:  pulumi.String(namespace),
			RayVersion: pulumi.String("2.61.0"),
			Platform:   kuberay.PlatformGke,
			Head:       kuberay.HeadArgs{Cpu: pulumi.Int(2), Memory: pulumi.String("8Gi")},
			WorkerGroups: kuberay.WorkerGroupArray{
				kuberay.WorkerGroupArgs{
					Name:     pulumi.String("cpu"),
					Replicas: pulumi.Int(2),
					Cpu:      pulumi.Int(1),
					Memory:   pulumi.String("4Gi"),
				},
				kuberay.WorkerGroupArgs{
					Name: pulumi.String("tpu"),
					Accelerator: kuberay.AcceleratorArgs{
						Kind:     kuberay.AcceleratorKindTpu,
						Model:    pulumi.String("v6e"),
						Topology: pulumi.String("4x4"),
					},
					Env: pulumi.Map{"EPOCHS": pulumi.Int(3)},
				},
			},
		})
		if err != nil {
			return err
		}
		ctx.Export("dashboard", train.DashboardAddress)
		ctx.Export("tpuHosts", train.Groups.MapIndex(pulumi.String("tpu")).NumOfHosts())
		return nil
	})
}

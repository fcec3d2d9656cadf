module training

go 1.26.6

require (
	example.com/pulumi-kuberay/sdk/go v0.0.0
	github.com/pulumi/pulumi/sdk/v3 v3.277.0
)

replace example.com/pulumi-kuberay/sdk/go => ./sdks/kuberay

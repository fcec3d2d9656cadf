"""Code that the sandbox's programs are built without: it is slow to compile, and nothing here runs it."""

from sandbox.golang import Trim

# A typed informer for every Kubernetes kind. The programs make their own, and reach these only through
# one interface and through coordinated leader election, which none of them calls.
TYPED_INFORMERS = (
    Trim("k8s.io/client-go", "tools/leaderelection/leasecandidate.go"),
    Trim(
        "k8s.io/client-go",
        "informers/*.go",
        """\
package informers

import "k8s.io/client-go/tools/cache"

type GenericInformer interface {
	Informer() cache.SharedIndexInformer
	Lister() cache.GenericLister
}
""",
    ),
)

# Kueue embeds an API server for its visibility API, which the sandbox turns off. Its logger
# imports the same library for the text of one error.
VISIBILITY_SERVER = (
    Trim(
        "sigs.k8s.io/kueue",
        "pkg/visibility/server.go",
        """\
package visibility

import "errors"

func CreateAndStartVisibilityServer(...any) error { return errors.New("not built into the sandbox") }
""",
    ),
    Trim(
        "k8s.io/apiserver",
        "pkg/registry/generic/registry/*.go",
        """\
package registry

const OptimisticLockErrorMsg = "the object has been modified; " +
	"please apply your changes to the latest version and try again"
""",
    ),
)

# `pulumi api` calls Pulumi Cloud, and brings a whole OpenAPI parser. Other commands share two of its files.
CLOUD_API_COMMAND = Trim(
    "github.com/pulumi/pulumi/pkg/v3",
    "cmd/pulumi/cloud/*.go",
    """\
package cloud

import "github.com/spf13/cobra"

type ParamSpec struct{}

func NewAPICmd() *cobra.Command { return &cobra.Command{Use: "api", Short: "Not built into the sandbox"} }
""",
    keep=("envelope.go", "resolve.go"),
)

# This one function of the Go SDK imports a generated package for every Kubernetes API group, and those
# are most of the provider's build. They only type a result that the provider reads nothing from.
TYPED_KINDS = Trim(
    "github.com/pulumi/pulumi-kubernetes/sdk/v4",
    "go/kubernetes/yaml/v2/kinds.go",
    """\
package v2

import (
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
)

type untyped struct{ pulumi.CustomResourceState }

func RegisterResource(ctx *pulumi.Context, apiVersion, kind, name string, props pulumi.Input,
	opts ...pulumi.ResourceOption) (pulumi.CustomResource, error) {
	if !strings.Contains(apiVersion, "/") {
		apiVersion = "core/" + apiVersion
	}
	var resource untyped
	err := ctx.RegisterResource("kubernetes:"+apiVersion+":"+kind, name, props, &resource, opts...)
	return &resource, err
}
""",
)

"""How the sandbox's programs differ from their releases.

A trim leaves out code that is slow to compile and that nothing here runs. A patch changes behaviour.
"""

from sandbox.golang import Patch, Trim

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

# Provider 4.25 creates with an apply, which takes over an object that exists. This imitates 4.29 and later:
# a create is a POST under the manager `pulumi-kubernetes`, so it fails with AlreadyExists. Their preview
# does not show that failure, so a preview that meets it goes on to the dry run of an apply.
CREATE_WITH_POST = Patch(
    "github.com/pulumi/pulumi-kubernetes/provider/v4",
    "pkg/await/await.go",
    """\
			if c.ServerSideApply {
				force := patchForce(c.Inputs, nil, c.Preview)
""",
    """\
			posted := false
			if c.ServerSideApply && !kinds.IsPatchResource(c.URN, c.Inputs.GetKind()) {
				options := metav1.CreateOptions{FieldManager: "pulumi-kubernetes"}
				if c.Preview {
					options.DryRun = []string{metav1.DryRunAll}
				}
				outputs, err = client.Create(c.Context, c.Inputs, options)
				posted = !c.Preview || !apierrors.IsAlreadyExists(err)
			}
			if posted {
				// The result is handled below.
			} else if c.ServerSideApply {
				force := patchForce(c.Inputs, nil, c.Preview)
""",
)

# Karpenter manages only the pools that name its provider's kind of node class. Under AWS's name for that
# kind, the kwok provider takes the pools that we render for EKS as they are.
AWS_NODE_CLASS = (
    Patch("sigs.k8s.io/karpenter", "kwok/apis/apis.go", '"karpenter.kwok.sh"', '"karpenter.k8s.aws"'),
    Patch(
        "sigs.k8s.io/karpenter",
        "kwok/apis/v1alpha1/doc.go",
        "scheme.Scheme.AddKnownTypes(gv,\n\t\t&KWOKNodeClass{},\n\t\t&KWOKNodeClassList{},\n\t)",
        'scheme.Scheme.AddKnownTypeWithName(gv.WithKind("EC2NodeClass"), &KWOKNodeClass{})\n'
        'scheme.Scheme.AddKnownTypeWithName(gv.WithKind("EC2NodeClassList"), &KWOKNodeClassList{})',
    ),
)

package flux

import (
	"cmp"
	"path"
	"slices"
	"strings"
)

// TargetOf returns the name of the cluster that a Kustomization or a HelmRelease deploys to.
// Unless pawl.yaml says otherwise, one behind a kubeConfig is named for that Secret.
func (f *Fleet) TargetOf(o *Object) string { return f.build.targetOf(o) }

func (b *build) targetOf(o *Object) string {
	kubeConfig, hub := o.Spec("kubeConfig"), o.Unit.Cluster.Name
	name := cmp.Or(kubeConfig.Text("secretRef", "name"), kubeConfig.Text("configMapRef", "name"))
	if name == "" {
		return hub
	}
	spellings := []string{name, path.Join(o.ID.Namespace, name), path.Join(hub, o.ID.Namespace, name)}
	for _, spelling := range slices.Backward(spellings) {
		for _, described := range b.Policy.Clusters {
			if described.KubeConfig == spelling {
				return string(described.Name)
			}
		}
	}
	if name == "kubeconfig" {
		return cmp.Or(o.ID.Namespace, name)
	}
	return strings.TrimPrefix(strings.TrimSuffix(name, "-kubeconfig"), "kubeconfig-")
}

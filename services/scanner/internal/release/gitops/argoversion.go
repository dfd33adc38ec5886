package gitops

import (
	"cmp"
	"strings"

	"github.com/pawl-dev/pawl/services/internal/argoversion"
)

// ArgoCDVersion returns the version of the Argo CD that runs in a cluster, as "3.2", or "" if it is not known. It comes
// from pawl.yaml, or else from the cluster's report, or else from git.
func (c *Cluster) ArgoCDVersion() string {
	repository := c.Repository()
	var configured string
	for _, entry := range repository.Policy.ClusterEntries(c.Name) {
		configured = cmp.Or(entry.ArgoCDVersion, configured)
	}
	written := cmp.Or(configured, repository.ObservedArgoCDVersions[c.Name])
	if written == "" {
		written, _ = c.argoCDVersionInGit()
	}
	version, err := argoversion.Parse(written)
	if err != nil {
		return ""
	}
	return version.String()
}

// argoCDVersionInGit returns the tag of the image of Argo CD's repository server, and that Deployment. It returns ""
// and nil if git does not have the Deployment.
func (c *Cluster) argoCDVersionInGit() (string, *Object) {
	for _, o := range c.Objects {
		if o.ID.Kind != "Deployment.apps" || !strings.HasSuffix(o.ID.Name, "argocd-repo-server") {
			continue
		}
		for _, container := range o.Spec().List("template", "spec", "containers") {
			image, _, _ := strings.Cut(container.Text("image"), "@")
			if _, tag, isArgoCD := strings.Cut(image, "/argocd:"); isArgoCD {
				return tag, o
			}
		}
	}
	return "", nil
}

package policy

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/pawl-dev/pawl/internal/schedule"
	"github.com/pawl-dev/pawl/services/internal/argoversion"
	"github.com/pawl-dev/pawl/services/internal/fluxversion"
	"github.com/pawl-dev/pawl/services/internal/kubeversion"
)

// Cluster is an entry under clusters in pawl.yaml. It describes the clusters that Name matches. If it has Paths, it
// also adds a cluster that is built from those directories.
type Cluster struct {
	Name        Glob              `yaml:"name"`
	Paths       []string          `yaml:"paths"`
	Labels      map[string]string `yaml:"labels"`
	Ignore      bool              `yaml:"ignore"`
	Timezone    Zone              `yaml:"timezone"`
	KubeVersion string            `yaml:"kubeVersion"`
	FluxVersion string            `yaml:"fluxVersion"`
	// ArgoCDVersion is the version of the Argo CD that runs in the cluster.
	ArgoCDVersion string `yaml:"argoCDVersion"`
	// Assume lists files with the ConfigMaps and Secrets that exist only in the cluster.
	Assume []string `yaml:"assume"`
	// KubeConfig names the Secret or ConfigMap through which a hub reaches the cluster, as [[HUB/]NAMESPACE/]NAME.
	KubeConfig string `yaml:"kubeConfig"`
	// Server is the URL by which Argo CD reaches the cluster, and Hub is the cluster that runs that Argo CD.
	Server string `yaml:"server"`
	Hub    string `yaml:"hub"`
	// Annotations are those of the cluster's Secret in Argo CD.
	Annotations map[string]string `yaml:"annotations"`
	// Optional is true if the entry is allowed to match no cluster.
	Optional bool `yaml:"optional"`

	// Line is where the entry starts in pawl.yaml.
	Line int
}

// Zone is a time zone that is written by name. In the zero value, no zone is set.
type Zone struct{ *time.Location }

// UnmarshalText accepts only the name of a known time zone.
func (z *Zone) UnmarshalText(name []byte) (err error) {
	z.Location, err = schedule.ParseZone(string(name))
	return err
}

func (r *fileReader) readCluster(cluster Cluster, line int) Cluster {
	if cluster.Name == "" {
		r.fail(line, "a cluster needs a name")
	}
	definesOneCluster := len(cluster.Paths) > 0 || cluster.KubeConfig != ""
	if definesOneCluster && !cluster.Name.IsLiteral() {
		r.fail(line, fmt.Sprintf("cluster %q has paths or a kubeConfig, so its name cannot be a glob", cluster.Name))
	}
	if cluster.Server+cluster.Hub != "" && !cluster.Name.IsLiteral() {
		r.fail(line, fmt.Sprintf("cluster %q has a server or a hub, so its name cannot be a glob", cluster.Name))
	}
	isURL := strings.HasPrefix(cluster.Server, "https://") || strings.HasPrefix(cluster.Server, "http://")
	if cluster.Server != "" && !isURL {
		r.fail(line, "server must be a URL that starts with https:// or http://")
	}
	if _, err := kubeversion.ParseVersion(cmp.Or(cluster.KubeVersion, kubeversion.DefaultVersion)); err != nil {
		r.fail(line, "kubeVersion: "+err.Error())
	}
	if _, err := fluxversion.Parse(cmp.Or(cluster.FluxVersion, fluxversion.Newest.String())); err != nil {
		r.fail(line, "fluxVersion: "+err.Error())
	}
	if _, err := argoversion.Parse(cmp.Or(cluster.ArgoCDVersion, argoversion.Newest.String())); err != nil {
		r.fail(line, "argoCDVersion: "+err.Error())
	}
	cluster.Line = line
	cluster.Paths = r.readPaths(cluster.Paths, line)
	cluster.Assume = r.readPaths(cluster.Assume, line)
	return cluster
}

// ClusterEntries returns the entries whose name matches a cluster, in the order of the file.
func (f *File) ClusterEntries(cluster string) []Cluster {
	return slices.DeleteFunc(slices.Clone(f.Clusters), func(entry Cluster) bool { return !entry.Name.Matches(cluster) })
}

// Ignores reports whether pawl.yaml says to leave a cluster out.
func (f *File) Ignores(cluster string) bool {
	return slices.ContainsFunc(f.ClusterEntries(cluster), func(entry Cluster) bool { return entry.Ignore })
}

// ZoneOf returns a cluster's time zone. The last entry that sets a zone wins, and the default is UTC.
func (f *File) ZoneOf(cluster string) *time.Location {
	zone := time.UTC
	for _, entry := range f.ClusterEntries(cluster) {
		zone = cmp.Or(entry.Timezone.Location, zone)
	}
	return zone
}

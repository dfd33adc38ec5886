// Package destination finds the clusters that an Argo CD knows, and gives each the name that it has in Pawl. The
// cluster that runs an Argo CD is its hub.
package destination

import (
	"cmp"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/pawl-dev/pawl/services/scanner/internal/origin/yamltree"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/gitops"
)

// The name and the server by which Argo CD knows its own cluster, unless a Secret gives that cluster another name.
const (
	LocalName   = "in-cluster"
	LocalServer = "https://kubernetes.default.svc"
)

// Cluster is a cluster that an Argo CD knows.
type Cluster = gitops.Destination

// Known returns the clusters that have a Secret in a hub, sorted by name. A Secret in git comes before one that the
// hub has reported, and that comes before an entry of pawl.yaml. The hub itself is among them only if it has one of
// those; otherwise Argo CD knows it as LocalName. The caller must not modify the result.
func Known(hub *gitops.Cluster) []Cluster {
	return hub.RememberDestinations(func() []Cluster {
		var known []Cluster
		for _, found := range slices.Concat(inGit(hub), reported(hub), inPolicy(hub)) {
			i := slices.IndexFunc(known, func(other Cluster) bool { return isSame(found, other) })
			if i < 0 {
				known = append(known, found)
			} else if gitops.IsUnknown(known[i].Server) {
				known[i] = withServer(known[i], found.Server)
			}
		}
		slices.SortStableFunc(known, func(a, b Cluster) int { return cmp.Compare(a.Name.Value, b.Name.Value) })
		return known
	})
}

func isSame(a, b Cluster) bool {
	return PawlName(a.Name.Value) == PawlName(b.Name.Value) || sameServer(a.Server.Value, b.Server.Value)
}

var localServer = regexp.MustCompile(`^https://kubernetes\.default(\.svc(\.cluster\.local)?)?\.?(:443)?/*$`)

// IsLocal reports whether a server's URL is the one by which a pod reaches its own cluster.
func IsLocal(server string) bool { return localServer.MatchString(server) }

func sameServer(a, b string) bool {
	return strings.TrimRight(a, "/") == strings.TrimRight(b, "/") || (IsLocal(a) && IsLocal(b))
}

// Of returns Pawl's name for the cluster that an Application deploys to.
func Of(application *gitops.Object) string {
	written := application.Spec("destination")
	return Resolve(application.Unit.Cluster, written.Text("name"), written.Text("server"))
}

// SecretOf returns the Secret of the cluster that an Application deploys to, reduced as in Known, or nil.
func SecretOf(application *gitops.Object) *gitops.Object {
	name := application.Spec().Text("destination", "name")
	server := application.Spec().Text("destination", "server")
	for _, known := range Known(application.Unit.Cluster) {
		if (server == "" && known.Name.Value == name) || sameServer(known.Server.Value, server) {
			return known.Object
		}
	}
	return nil
}

// Resolve returns Pawl's name for the cluster that a hub's Argo CD knows by a name or by a server. A server that
// nothing gives a name is named after its host.
func Resolve(hub *gitops.Cluster, name, server string) string {
	if IsLocal(server) || (server == "" && (name == "" || name == LocalName)) {
		return hub.Name
	}
	for _, known := range Known(hub) {
		isNamed := server == "" && known.Name.Value == name
		if !isNamed && !sameServer(known.Server.Value, server) {
			continue
		}
		if IsLocal(known.Server.Value) {
			return hub.Name
		}
		return cmp.Or(declaredName(hub, known.Server.Value), PawlName(known.Name.Value))
	}
	if name != "" {
		return PawlName(name)
	}
	return nameOfServer(server)
}

// declaredName returns the name that pawl.yaml gives the cluster at a server, or "".
func declaredName(hub *gitops.Cluster, server string) string {
	for _, entry := range hub.Repository().Policy.Clusters {
		if entry.Server != "" && sameServer(entry.Server, server) && (entry.Hub == "" || entry.Hub == hub.Name) {
			return string(entry.Name)
		}
	}
	return ""
}

// nameOfServer keeps the port and the path, because a proxy tells its clusters apart by those.
func nameOfServer(server string) string {
	parsed, err := url.Parse(server)
	if err != nil || parsed.Host == "" {
		return PawlName(server)
	}
	host := strings.TrimSuffix(strings.TrimSuffix(parsed.Host, ":443"), ":6443")
	return PawlName(host + parsed.Path)
}

var unsafeInName = regexp.MustCompile(`[^A-Za-z0-9._-]+`)

// PawlName returns a name of Argo CD's without the characters that have a meaning in Pawl's patterns and paths.
func PawlName(name string) string {
	return cmp.Or(strings.Trim(unsafeInName.ReplaceAllString(name, "-"), "-"), "unnamed")
}

// FromObject returns the cluster whose Object is o. It is for an Expander, which gets its inputs as objects.
func FromObject(o *gitops.Object) Cluster {
	return Cluster{
		Name:        o.Get("stringData", "name"),
		Server:      o.Get("stringData", "server"),
		Project:     o.Get("stringData", "project"),
		Labels:      o.Get("metadata", "labels"),
		Annotations: o.Get("metadata", "annotations"),
		Object:      o,
	}
}

func withServer(c Cluster, server *yamltree.Node) Cluster {
	if gitops.IsUnknown(server) {
		return c
	}
	c.Server = server
	o := *c.Object
	o.Node = secretOf(c, o.Field("kind"))
	return FromObject(&o)
}

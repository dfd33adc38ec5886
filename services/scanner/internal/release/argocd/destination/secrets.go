package destination

import (
	"cmp"
	"encoding/base64"
	"maps"
	"slices"
	"strings"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/policy"
	"github.com/pawl-dev/pawl/services/internal/problem"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin/yamltree"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/gitops"
)

// TypeLabel has the value "cluster" on each Secret that describes a cluster.
const TypeLabel = "argocd.argoproj.io/secret-type"

const (
	clusterType = "cluster"
	// lastApplied is the annotation in which kubectl keeps a copy of the whole Secret, with its credentials.
	lastApplied = "kubectl.kubernetes.io/last-applied-configuration"
)

var policyStart = problem.At(policy.FileName, 1)

// IsClusterSecret reports whether a document is a cluster's Secret, or makes one.
func IsClusterSecret(document *yamltree.Node) bool {
	return gitops.SecretTemplate(document).Text("metadata", "labels", TypeLabel) == clusterType
}

// NameIn returns the name that a cluster's Secret gives to its cluster, or "".
func NameIn(document *yamltree.Node) string {
	if !IsClusterSecret(document) {
		return ""
	}
	return cmp.Or(readKey(document, "name"), guessName(document.Text("metadata", "name"))).Value
}

// LocalNameIn returns the name that a cluster's Secret gives to the hub itself, or "".
func LocalNameIn(document *yamltree.Node) string {
	if !IsClusterSecret(document) || !IsLocal(readKey(document, "server").Text()) {
		return ""
	}
	return readKey(document, "name").Text()
}

// inGit returns the clusters whose Secrets git gives to a hub.
func inGit(hub *gitops.Cluster) []Cluster {
	var found []Cluster
	for _, o := range slices.Concat(hub.AssumedSecrets(), hub.SecretTemplates()) {
		if !IsClusterSecret(o.Node) {
			continue
		}
		metadata := gitops.SecretTemplate(o.Node).Get("metadata")
		name := cmp.Or(readKey(o.Node, "name"), guessName(o.ID.Name))
		c := Cluster{
			Name:        name,
			Server:      cmp.Or(readKey(o.Node, "server"), unknownServer(name.Value)),
			Project:     cmp.Or(readKey(o.Node, "project"), yamltree.NewString("")),
			Labels:      readableStrings(metadata.Get("labels")),
			Annotations: readableStrings(metadata.Get("annotations")),
		}
		reduced := *o
		reduced.Node = secretOf(c, o.Field("kind"))
		found = append(found, FromObject(&reduced))
	}
	return found
}

// guessName returns the name that a Secret's own name suggests for its cluster.
func guessName(secret string) *yamltree.Node {
	name := strings.TrimPrefix(strings.TrimSuffix(secret, "-secret"), "argocd-")
	return yamltree.NewString(strings.TrimSuffix(strings.TrimPrefix(name, "cluster-"), "-cluster"))
}

// readKey returns a key of the Secret that a document is or makes, or nil if git does not have it in clear text.
func readKey(document *yamltree.Node, key string) *yamltree.Node {
	template := gitops.SecretTemplate(document)
	value := template.Get("stringData", key)
	if value == nil {
		value = template.Get("data", key)
		if value != nil && gitops.KindOf(document) == gitops.Secret {
			value = decode(value)
		}
	}
	if value.Text() == "" || !isReadable(value) {
		return nil
	}
	return &yamltree.Node{Kind: yamltree.String, Value: strings.TrimSpace(value.Text()), Marked: value.Marked}
}

// decode returns nil for invalid base64. The result has no marker, because its bytes are not in the file.
func decode(value *yamltree.Node) *yamltree.Node {
	decoded, err := base64.StdEncoding.DecodeString(value.Text())
	if err != nil {
		return nil
	}
	return yamltree.NewString(string(decoded))
}

// isReadable is false for a value that SOPS, a template or a plugin's placeholder hides.
func isReadable(value *yamltree.Node) bool {
	text := value.Text()
	isPlaceholder := strings.Contains(text, "{{") || strings.HasPrefix(text, "<path:")
	return !isPlaceholder && !gitops.IsEncrypted(text) && !gitops.IsUnknown(value)
}

// readableStrings returns a map of labels or annotations in which each value that cannot be read is flagged.
func readableStrings(written *yamltree.Node) *yamltree.Node {
	result := yamltree.NewMap()
	for _, key := range written.Keys() {
		value := written.Field(key)
		text := &yamltree.Node{Kind: yamltree.String, Value: value.Text(), Marked: value.Marked}
		if !isReadable(value) {
			text.Marked = text.Value + origin.Unknown.Marker()
		}
		result.Fields[key] = text
	}
	delete(result.Fields, lastApplied)
	return result
}

// unknownServer returns a placeholder that leads back to its cluster when a template copies it into a destination.
func unknownServer(name string) *yamltree.Node {
	server := "https://" + PawlName(name) + ".unknown.invalid"
	return &yamltree.Node{Kind: yamltree.String, Value: server, Marked: server + origin.Unknown.Marker()}
}

// reported returns the clusters whose Secrets an observed hub has reported.
func reported(hub *gitops.Cluster) []Cluster {
	if hub.Live == nil {
		return nil
	}
	var found []Cluster
	for _, c := range hub.Live.Destinations {
		found = append(found, describe(hub, withTypeLabel(c), policyStart))
	}
	return found
}

// inPolicy returns the clusters that pawl.yaml describes for a hub.
func inPolicy(hub *gitops.Cluster) []Cluster {
	file := hub.Repository().Policy
	var found []Cluster
	for _, entry := range file.Clusters {
		if !isDestinationOf(hub, entry) {
			continue
		}
		name := string(entry.Name)
		c := gitops.ReportedDestination{Name: name, Labels: map[string]string{}, Annotations: map[string]string{}}
		if name == hub.Name || name == LocalName {
			c.Server = LocalServer
		}
		for _, matching := range file.ClusterEntries(name) {
			c.Server = cmp.Or(matching.Server, c.Server)
			maps.Copy(c.Labels, matching.Labels)
			maps.Copy(c.Annotations, matching.Annotations)
		}
		described := describe(hub, withTypeLabel(c), problem.At(policy.FileName, entry.Line))
		found = append(found, asDeclared(hub, described))
	}
	return found
}

// isDestinationOf reports whether an entry of pawl.yaml stands for a cluster's Secret in a hub. Labels are also given
// to clusters that Flux or another Argo CD manages, so they count only for a cluster that nothing else reaches.
func isDestinationOf(hub *gitops.Cluster, entry policy.Cluster) bool {
	name := string(entry.Name)
	isDescribed := len(entry.Labels)+len(entry.Annotations) > 0
	switch {
	case !entry.Name.IsLiteral():
		return false
	case entry.Hub != "":
		return entry.Hub == hub.Name
	case name == hub.Name || name == LocalName:
		return isDescribed || entry.Server != ""
	case entry.Server != "":
		return !IsLocal(entry.Server)
	default:
		return isDescribed && !entry.Optional && entry.KubeConfig == "" && !hub.IsReachedOtherwise(name)
	}
}

func withTypeLabel(c gitops.ReportedDestination) gitops.ReportedDestination {
	labels := map[string]string{TypeLabel: clusterType}
	maps.Copy(labels, c.Labels)
	c.Labels = labels
	return c
}

// describe returns a cluster whose Secret is not in git.
func describe(hub *gitops.Cluster, described gitops.ReportedDestination, at *pawlv1.Location) Cluster {
	c := Cluster{
		Name:        yamltree.NewString(described.Name),
		Server:      yamltree.NewString(described.Server),
		Project:     yamltree.NewString(described.Project),
		Labels:      stringMap(described.Labels),
		Annotations: stringMap(described.Annotations),
	}
	if described.Server == "" {
		c.Server = unknownServer(described.Name)
	}
	return FromObject(hub.Describe(secretOf(c, yamltree.NewString("Secret")), at))
}

func stringMap(values map[string]string) *yamltree.Node {
	node := yamltree.NewMap()
	for key, value := range values {
		node.Fields[key] = yamltree.NewString(value)
		node.Fields[key].Marked = value + origin.SetInCluster.Marker()
	}
	return node
}

// secretOf returns a Secret with only the fields of a cluster. The marker of kind says where the Secret is defined.
func secretOf(c Cluster, kind *yamltree.Node) *yamltree.Node {
	type fields = map[string]*yamltree.Node
	newMap := func(entries fields) *yamltree.Node { return &yamltree.Node{Kind: yamltree.Map, Fields: entries} }
	return newMap(fields{
		"apiVersion": yamltree.NewString("v1"),
		"kind":       {Kind: yamltree.String, Value: "Secret", Marked: kind.Marked},
		"metadata": newMap(fields{
			"name":        yamltree.NewString(c.Name.Value),
			"labels":      c.Labels,
			"annotations": c.Annotations,
		}),
		"stringData": newMap(fields{"name": c.Name, "server": c.Server, "project": c.Project}),
	})
}

package inventory

import (
	"bytes"
	"cmp"
	"maps"
	"slices"

	"github.com/pawl-dev/pawl/internal/lists"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/git"
	"github.com/pawl-dev/pawl/services/internal/kubeversion"
	"github.com/pawl-dev/pawl/services/internal/policy"
	"github.com/pawl-dev/pawl/services/internal/problem"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/flux"
)

func (s *stock) describeClusters() {
	rules := s.repository.Policy
	shown := lists.Map(s.inventory.GetReleases(), (*pawlv1.Release).GetCluster)
	losses := map[string]*pawlv1.Problem{}
	for _, u := range s.fleet.Units {
		if name := u.Cluster.Name; s.fleet.Shows(u) {
			shown = append(shown, name)
			losses[name] = cmp.Or(losses[name], u.Loss())
		}
	}
	for _, name := range lists.Set(shown) {
		cluster := &pawlv1.Cluster{Name: name, Labels: s.labelsOf(name), Incomplete: losses[name]}
		cluster.OtherRevision = s.otherRevisionOf(name)
		for _, described := range rules.Describing(name) {
			cluster.KubeVersion = cmp.Or(described.KubeVersion, cluster.GetKubeVersion())
		}
		if i := slices.IndexFunc(s.fleet.Clusters, func(c *flux.Cluster) bool { return c.Name == name }); i >= 0 {
			cluster.ApiVersions = customAPIs(s.fleet.Clusters[i])
		}
		s.addObserved(cluster)
		s.inventory.Clusters = append(s.inventory.Clusters, cluster)
	}
	all := lists.Set(append(shown, lists.Map(s.fleet.Clusters, func(c *flux.Cluster) string { return c.Name })...))
	s.reportUnmatched(all)
	s.describeOmitted()
	for _, u := range s.uses {
		u.image.OtherRevision = s.fleet.OtherRevision(u.object.Unit)
	}
}

// customAPIs returns those that git defines for a cluster, or uses there.
func customAPIs(cluster *flux.Cluster) []string {
	var apis []string
	add := func(apiVersion, kind string) {
		if !kubeversion.IsBuiltIn(apiVersion) {
			apis = append(apis, apiVersion, apiVersion+"/"+kind)
		}
	}
	for _, o := range cluster.Objects {
		add(o.Text("apiVersion"), o.Text("kind"))
		if o.Text("kind") != "CustomResourceDefinition" {
			continue
		}
		for _, version := range o.Spec().List("versions") {
			if version.IsTrue("served") {
				add(o.Spec().Text("group")+"/"+version.Text("name"), o.Spec().Text("names", "kind"))
			}
		}
	}
	return lists.Set(apis)
}

// builtUnits returns the builds that were made, hidden ones too.
func (s *stock) builtUnits() []*flux.Unit {
	return slices.DeleteFunc(slices.Concat(s.fleet.Units, s.fleet.Assumed), func(u *flux.Unit) bool { return u.Built == nil })
}

// appliedFiles returns those that some build reads.
func (s *stock) appliedFiles() map[*origin.File]bool {
	read := map[*origin.File]bool{}
	for _, u := range s.builtUnits() {
		for _, file := range u.Built.Read {
			read[file] = true
		}
	}
	return read
}

// reportUnreached speaks up where someone has written a policy that can have no effect.
func (s *stock) reportUnreached() {
	read := s.appliedFiles()
	snapshot := s.repository.Snapshot
	for _, entry := range snapshot.Entries {
		if !entry.IsYAML() || entry.Kind != git.Regular {
			continue
		}
		file := snapshot.File(entry)
		if at := policyIn(file); at >= 0 && !read[file] && len(file.Manifest().Documents) > 0 {
			s.reportOfPolicy(problem.Warning(file.At(at), "no cluster reaches this file, so its policy has no effect; if one should, give its paths in pawl.yaml"))
		}
	}
}

// policyIn returns the offset of a chart's or an image's policy, or -1.
func policyIn(file *origin.File) int {
	return max(bytes.Index(file.Content, []byte(policy.ChartAnnotation)), bytes.Index(file.Content, []byte("pawl.dev/image")))
}

func (s *stock) labelsOf(cluster string) map[string]string {
	labels := map[string]string{}
	for _, described := range s.repository.Policy.Describing(cluster) {
		maps.Copy(labels, described.Labels)
	}
	return labels
}

// settingsFor returns a subject's policy for each size of update.
func (s *stock) settingsFor(subject policy.Subject, annotated policy.Annotated) (all []policy.Settings) {
	subject.Labels = s.labelsOf(subject.Cluster)
	for _, subject.Update = range policy.Sizes {
		all = append(all, s.repository.Policy.Resolve(subject, nil, annotated.Settings))
	}
	return all
}

func takesOver(settings []policy.Settings) bool {
	return slices.ContainsFunc(settings, func(s policy.Settings) bool { return s[policy.KeyTakeOver].Text == "true" })
}

package gitops

import (
	"fmt"
	"slices"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/internal/repopath"
	"github.com/pawl-dev/pawl/services/internal/policy"
	"github.com/pawl-dev/pawl/services/internal/problem"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin"
)

// definingMember returns the member whose files decide what a source names, or "" if only the root's files do.
// A member can also do that with a generator's input, or with a Kustomization that patches a file of the root.
func definingMember(source *Object) string {
	if name := repopath.Member(source.At(source.Spec("url")).GetFile()); name != "" {
		return name
	}
	objects := append([]*Object{source}, source.MadeFrom()...)
	for u := source.Unit; u.Parent != nil; u = u.Parent {
		objects = append(objects, u.Owner())
		objects = append(objects, u.Owner().MadeFrom()...)
	}
	for _, o := range objects {
		if name := repopath.Member(o.At().GetFile()); name != "" {
			return name
		}
	}
	return ""
}

// DefiningMember returns the member that has put an object in its cluster, or "" if only the root's files have. Of
// several such members, it returns the one that comes first on the way from the root.
func (o *Object) DefiningMember() string {
	if o.IsAppliedByMember() {
		return o.appliedBy().DefiningMember()
	}
	return repopath.Member(o.At().GetFile())
}

// IsAppliedByMember reports whether a member has written one of the objects that lead to this one.
func (o *Object) IsAppliedByMember() bool {
	for step := o.appliedBy(); step != nil; step = step.appliedBy() {
		if repopath.Member(step.At().GetFile()) != "" {
			return true
		}
	}
	return false
}

// IsMadeFromOthersFiles reports whether a member's Application or ApplicationSet leads to the object, and has read a
// file of another repository on the way. A template can copy any text of such a file without leaving a trace.
func (o *Object) IsMadeFromOthersFiles(member string) bool {
	for ; o != nil; o = o.appliedBy() {
		if by := o.appliedBy(); by == nil || !by.ID.Kind.IsForArgoCD() || by.DefiningMember() == "" {
			continue
		}
		isOthers := func(file string) bool { return repopath.Member(file) != member }
		if slices.ContainsFunc(o.inputFiles(), isOthers) {
			return true
		}
	}
	return false
}

// inputFiles returns the paths of the files that the object's generator has read, or else those that its build has.
func (o *Object) inputFiles() []string {
	pathOf := func(file *origin.File) string { return file.Path }
	if o.Generator == nil {
		return lists.Map(o.Unit.Built.FilesRead, pathOf)
	}
	var paths []string
	for _, input := range o.generatorInputs {
		// The controller's settings are no parameters.
		if input.ID.Kind != ConfigMap {
			paths = append(paths, input.At().GetFile())
		}
	}
	for _, g := range o.Unit.generations {
		if g.expansion != nil && g.generator.ID == o.Generator.ID {
			paths = append(paths, lists.Map(g.expansion.Files.Files, pathOf)...)
		}
	}
	return paths
}

// whyRefused says why a source may not name a repository, or returns "". Other people may own a member, and must not
// be able to read another repository with Pawl's credentials, or to draw it into this fleet.
func (b *fleetBuilder) whyRefused(source *Object, target *Member) string {
	definer := b.Members.byName(definingMember(source))
	if definer == nil || definer.ID == target.ID || definer.SharesURL(target.Identity) {
		return ""
	}
	id := source.ID
	allows := func(declared policy.Source) bool { return declared.Repository == target.Name && declares(declared, id) }
	if slices.ContainsFunc(b.Policy.Sources, allows) {
		return ""
	}
	entry := fmt.Sprintf("kind: %s, name: %s", id.Kind, id.Name)
	if id.Namespace != "" {
		entry += ", namespace: " + id.Namespace
	}
	return fmt.Sprintf("is defined by the member %s and names the repository %s; to allow that, "+
		"add this line under sources in the root's pawl.yaml: - {%s, repository: %s}",
		definer.Name, target.Name, entry, target.Name)
}

// Refusal says why the artifact's source may not name its repository, or returns "". It comes after the source's name.
func (a Artifact) Refusal() string {
	if a.from.refusedFile == "" {
		return ""
	}
	return a.whyUnread
}

// declares reports whether an entry under sources in pawl.yaml is about the source that has an ID.
func declares(declared policy.Source, id ID) bool {
	hasName := declared.Kind == string(id.Kind) && declared.Name == id.Name
	return hasName && namespacesMatch(declared.Namespace, id.Namespace)
}

// mayMention reports whether a file makes a repository a member just by having its URL.
func (b *fleetBuilder) mayMention(file string, target *Member) bool {
	allows := func(declared policy.Source) bool { return declared.Repository == target.Name }
	return repopath.Member(file) == "" || slices.ContainsFunc(b.Policy.Sources, allows)
}

// reportRefusedCharts warns of each chart whose source may not name its repository.
func (f *Fleet) reportRefusedCharts() {
	if len(f.builder.Members.All()) == 0 {
		return
	}
	for _, cluster := range f.Clusters {
		for _, o := range cluster.Objects {
			sourceRef := o.Spec("chart", "spec", "sourceRef")
			if o.ID.Kind == HelmChart {
				sourceRef = o.Spec("sourceRef")
			}
			id := o.ReferencedID(sourceRef)
			if id.Kind != GitRepository || !f.Includes(o.Unit) {
				continue
			}
			source := cluster.Find(id)
			member := f.builder.namedMember(cluster, source)
			if member == nil || f.builder.declaredFolder(id) != "" {
				continue
			}
			if why := f.builder.whyRefused(source, member); why != "" {
				message := fmt.Sprintf("the chart of %s is not read: %s %s", o.ID, id, why)
				f.reportOnce(problem.Warning(source.At(source.Spec("url")), message))
			}
		}
	}
}

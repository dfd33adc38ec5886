package layout

import (
	"cmp"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin/yamltree"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/argocd/destination"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/gitops"
)

// clusterFolder captures the name of the folder or the file below "clusters".
var clusterFolder = regexp.MustCompile(`^(?:[^/]+/){0,2}?clusters/([^/]+?)(?:\.ya?ml$|/|$)`)

// commonName matches the names of folders whose Applications every hub gets.
var commonName = regexp.MustCompile(`(^|/)[_.]?(common|shared|global|all|all-clusters)(/|$)`)

// placeByFolder gives each root the hub that its path names, or else the main hub.
func (a *argoFinder) placeByFolder(roots []*root, flux []candidate) {
	spokes := a.spokeNames(roots)
	isHub := map[string]bool{}
	for _, r := range roots {
		name := clusterOfPath(r.path)
		// A file such as clusters/dns.yaml with a chart in it is named after that chart.
		isNamedOtherwise := path.Base(path.Dir(r.path)) == "clusters" && r.path == r.key.Path && r.hasChart()
		isHub[name] = isHub[name] || (name != "" && !spokes[name] && !isNamedOtherwise && r.mayDeployLocally())
	}
	main := a.mainHubName(roots)
	for _, r := range roots {
		r.hubs = []string{main}
		if name := clusterOfPath(r.path); isHub[name] {
			r.hubs = []string{name}
		}
		for _, c := range flux {
			if len(c.paths) == 1 && c.paths[0] != "." && isWithinAny(r.path, c.paths) {
				r.hubs = []string{c.name}
			}
		}
	}
}

func clusterOfPath(name string) string {
	found := clusterFolder.FindStringSubmatch(name)
	if found == nil || sharedName.MatchString(found[1]) || commonName.MatchString(found[1]) {
		return ""
	}
	return found[1]
}

// destinationOf returns the destination of an Application or of an ApplicationSet's template, as it is written.
func destinationOf(document *yamltree.Node) *yamltree.Node {
	return cmp.Or(document.Get("spec", "destination"), document.Get("spec", "template", "spec", "destination"))
}

// mayDeployLocally reports whether some Application of the root may deploy to its own hub.
func (r *root) mayDeployLocally() bool {
	if r.key.Path != r.path && path.Base(r.key.Path) == "Chart.yaml" {
		return true
	}
	return slices.ContainsFunc(r.documents(), func(document *yamltree.Node) bool {
		written := destinationOf(document)
		isGenerated := strings.Contains(written.Text("server")+written.Text("name"), "{{")
		return isGenerated || destination.IsLocal(written.Text("server")) ||
			written.Text("name") == destination.LocalName
	})
}

func (r *root) hasChart() bool {
	return slices.ContainsFunc(r.documents(), func(document *yamltree.Node) bool {
		sources := append([]*yamltree.Node{document.Get("spec", "source")}, document.List("spec", "sources")...)
		return slices.ContainsFunc(sources, func(source *yamltree.Node) bool { return source.Text("chart") != "" })
	})
}

// spokeNames returns the names of the clusters that an Argo CD reaches from outside.
func (a *argoFinder) spokeNames(roots []*root) map[string]bool {
	names := map[string]bool{}
	for _, entry := range a.policy.Clusters {
		names[string(entry.Name)] = entry.Server != "" && !destination.IsLocal(entry.Server)
	}
	var local []string
	for _, r := range roots {
		for _, document := range r.documents() {
			names[destinationOf(document).Text("name")] = true
			names[destination.NameIn(document)] = true
			local = append(local, destination.LocalNameIn(document))
		}
	}
	for _, name := range append(local, destination.LocalName) {
		delete(names, name)
	}
	return names
}

// mainHubName returns the name of the hub that no folder gives a name: the one that pawl.yaml or a Secret gives to the
// local server, if there is just one.
func (a *argoFinder) mainHubName(roots []*root) string {
	var declared, inSecrets []string
	for _, entry := range a.policy.Clusters {
		if destination.IsLocal(entry.Server) {
			declared = append(declared, string(entry.Name))
		}
	}
	for _, r := range roots {
		for _, document := range r.documents() {
			if name := destination.LocalNameIn(document); name != "" {
				inSecrets = append(inSecrets, destination.PawlName(name))
			}
		}
	}
	for _, names := range [][]string{lists.Set(declared), lists.Set(inSecrets)} {
		if len(names) == 1 {
			return names[0]
		}
	}
	return destination.LocalName
}

// placeByAppliedFolder moves each app of apps to the hub whose folder it applies, if the roots apply several of those.
// It also gives a hub to each environment of a chart.
func (a *argoFinder) placeByAppliedFolder(roots []*root, g *rootGraph) {
	spokes := a.spokeNames(g.roots)
	hubOf := map[*root]string{}
	for _, r := range roots {
		var names []string
		for _, u := range g.units[r] {
			if u.Source != nil && isEntry(u.Parent) && u.Cluster == u.Parent.Cluster && deploysLocally(u, g.fleet) {
				names = append(names, clusterOfPath(u.Source.Dir))
			}
		}
		names = lists.Set(names)
		if len(names) == 1 && names[0] != "" && !spokes[names[0]] && clusterOfPath(r.path) == "" {
			hubOf[r] = names[0]
		}
		if r.ValuesFile != "" && deploysLocally(g.units[r][0], g.fleet) {
			hubOf[r] = environmentOfValues(r.path, r.ValuesFile)
		}
	}
	if len(lists.Set(slices.Collect(maps.Values(hubOf)))) < 2 {
		return
	}
	for r, name := range hubOf {
		r.hubs = []string{name}
	}
}

// deploysLocally reports whether a unit has an Application that deploys to the unit's own cluster.
func deploysLocally(u *gitops.Unit, fleet *gitops.Fleet) bool {
	return slices.ContainsFunc(u.Objects(), func(o *gitops.Object) bool {
		return o.ID.Kind == gitops.Application && fleet.TargetCluster(o) == u.Cluster.Name
	})
}

// splitCollisions moves the roots that lead to an Application of the same name to hubs of their own, because one Argo
// CD cannot have them all. A root that collides with none joins the hub that its path names.
func (a *argoFinder) splitCollisions(roots []*root, g *rootGraph) {
	main := a.mainHubName(g.roots)
	renamed := map[*root]string{}
	newHubs := map[string][]string{}
	for _, group := range collisionGroups(roots, g) {
		hub := group[0].hubs[0]
		names := distinctNames(lists.Map(group, (*root).label))
		for i, name := range names {
			if name != "" {
				renamed[group[i]] = name
				newHubs[hub] = append(newHubs[hub], name)
			}
		}
	}
	for _, r := range roots {
		hub := r.hubs[0]
		name := cmp.Or(renamed[r], hubNamedIn(r.label(), newHubs[hub]))
		switch {
		case name == "":
		case hub == main:
			r.hubs = []string{destination.PawlName(name)}
		default:
			r.hubs = []string{destination.PawlName(hub + "-" + name)}
		}
	}
}

// label is the path that tells a root from the others.
func (r *root) label() string {
	if r.ValuesFile != "" {
		return path.Join(r.path, environmentOfValues(r.path, r.ValuesFile))
	}
	if r.path == r.key.Path {
		return strings.TrimSuffix(r.path, path.Ext(r.path)) + fileSuffix
	}
	return r.path
}

// fileSuffix ends the label of a root that is one file.
const fileSuffix = ".file"

// collisionGroups returns the groups of two or more roots of one hub that cannot be applied together.
func collisionGroups(roots []*root, g *rootGraph) [][]*root {
	type place struct {
		hub string
		id  gitops.ID
	}
	type definition struct {
		root   *root
		object *gitops.Object
	}
	first := map[place]definition{}
	groupOf := map[*root]*[]*root{}
	for _, r := range roots {
		groupOf[r] = &[]*root{r}
		for _, o := range g.argoObjectsFrom(r) {
			key := place{r.hubs[0], o.ID.WithArgoCDNamespace()}
			earlier, isTaken := first[key]
			if !isTaken {
				first[key] = definition{r, o}
			} else if groupOf[earlier.root] != groupOf[r] && collide(earlier.root, r, earlier.object, o) {
				merged := groupOf[earlier.root]
				*merged = append(*merged, *groupOf[r]...)
				for _, member := range *merged {
					groupOf[member] = merged
				}
			}
		}
	}
	var groups [][]*root
	for _, r := range roots {
		if group := *groupOf[r]; len(group) > 1 && group[0] == r {
			groups = append(groups, group)
		}
	}
	return groups
}

// argoObjectsFrom returns the Applications and ApplicationSets that a root gives to its own hub.
func (g *rootGraph) argoObjectsFrom(r *root) []*gitops.Object {
	var objects []*gitops.Object
	for _, u := range g.unitsFrom(r) {
		for _, o := range slices.Concat(u.Objects(), lostObjects(u)) {
			if o.ID.Kind.IsForArgoCD() && u.Cluster == u.Root().Cluster {
				objects = append(objects, o)
			}
		}
	}
	return objects
}

// lostObjects returns the objects that a unit could not build, as they are written. They count too, so that a mistake
// in one cluster's overlay does not rename the clusters.
func lostObjects(u *gitops.Unit) []*gitops.Object {
	var objects []*gitops.Object
	for _, loss := range u.Built.Lost {
		for _, document := range loss.File.Manifest().Documents {
			objects = append(objects, &gitops.Object{Node: document, ID: gitops.IDOf(document), Unit: u})
		}
	}
	return objects
}

// collide reports whether two roots that both lead to an object are for different clusters.
func collide(a, b *root, ofA, ofB *gitops.Object) bool {
	areEnvironments := a.isEnvironment() && b.isEnvironment()
	switch {
	case areEnvironments:
		return true
	case isEntry(ofA.Unit) != isEntry(ofB.Unit):
		return false // Argo CD takes over what people have applied.
	case ofA.Generator != nil && ofB.Generator != nil && ofA.Generator.ID.Name != ofB.Generator.ID.Name &&
		path.Dir(a.path) == path.Dir(b.path):
		return false // Two ApplicationSets of one Argo CD have selected the same cluster, which is a mistake.
	default:
		return !slices.Equal(ofA.Spec().JSON(), ofB.Spec().JSON())
	}
}

var environmentWord = regexp.MustCompile(`(^|/)(overlays|envs?|environments|stages|clusters)/|` +
	`(^|[-_./])(prod|prd|production|staging|stage|stg|dev|development|test|qa|uat)([-_./\d]|$)`)

func (r *root) isEnvironment() bool {
	return r.ValuesFile != "" || environmentWord.MatchString(r.label())
}

// hubNamedIn returns the longest of some names that is a folder of a label, or that ends or starts the file's name.
func hubNamedIn(label string, names []string) string {
	label = "/" + strings.TrimSuffix(label, fileSuffix) + "/"
	found := ""
	for _, name := range names {
		isNamed := strings.Contains(label, "/"+name+"/") || strings.HasSuffix(label, "-"+name+"/") ||
			strings.HasPrefix(path.Base(label), name+"-")
		if isNamed && len(name) > len(found) {
			found = name
		}
	}
	return found
}

// distinctNames returns the part in which each label differs from the others. A name is "" if its label has no such
// part. All are "" for files in one folder if one of them is, because the others are then likely to be copies.
func distinctNames(labels []string) []string {
	split := func(label string) []string { return strings.Split(strings.TrimSuffix(label, fileSuffix), "/") }
	parts := withoutCommonEnds(lists.Map(labels, split))
	isFileBeside := func(label string) bool {
		return strings.HasSuffix(label, fileSuffix) && path.Dir(label) == path.Dir(labels[0])
	}
	if !slices.ContainsFunc(labels, func(label string) bool { return !isFileBeside(label) }) {
		words := withoutCommonEnds(lists.Map(parts, func(segments []string) []string {
			return strings.FieldsFunc(strings.Join(segments, "-"), separatesWords)
		}))
		names := lists.Map(words, func(words []string) string { return strings.Join(words, "-") })
		if slices.Contains(names, "") {
			return make([]string, len(names))
		}
		return names
	}
	firsts := lists.Map(parts, func(segments []string) string { return cmp.Or(segments...) })
	if len(lists.Set(firsts)) == len(firsts) {
		return firsts
	}
	return lists.Map(parts, func(segments []string) string { return strings.Join(segments, "-") })
}

func separatesWords(r rune) bool { return strings.ContainsRune("-_.", r) }

// withoutCommonEnds drops the items with which all lists start, and those with which all end. It keeps a number at the
// end, which is a part of a name such as east-1.
func withoutCommonEnds(all [][]string) [][]string {
	allHave := func(item func([]string) string) bool {
		differs := func(list []string) bool { return len(list) == 0 || item(list) != item(all[0]) }
		return !slices.ContainsFunc(all, differs)
	}
	last := func(list []string) string { return list[len(list)-1] }
	for allHave(func(list []string) string { return list[0] }) {
		all = lists.Map(all, func(list []string) []string { return list[1:] })
	}
	for allHave(last) && strings.Trim(last(all[0]), "0123456789") != "" {
		all = lists.Map(all, func(list []string) []string { return list[:len(list)-1] })
	}
	return all
}

// placeShared gives the other hubs the roots that were left with the main hub, if those are common to all or hold only
// clusters' Secrets. The main hub keeps them if it has Applications of its own.
func (a *argoFinder) placeShared(roots []*root) {
	main := a.mainHubName(roots)
	isShared := func(r *root) bool {
		isCommon := commonName.MatchString(r.path) || strings.Contains("/"+r.path+"/", "/clusters/base/")
		return r.hubs[0] == main && (isCommon || !r.hasApplications())
	}
	var hubs []string
	for _, r := range roots {
		if !isShared(r) && r.hasApplications() {
			hubs = append(hubs, r.hubs[0])
		}
	}
	hubs = lists.Set(hubs)
	for _, r := range roots {
		// Secrets alone are no sign of an Argo CD.
		if isShared(r) && (len(hubs) > 0 || !r.hasApplications()) {
			r.hubs = hubs
		}
	}
}

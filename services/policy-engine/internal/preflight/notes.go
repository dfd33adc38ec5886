package preflight

import (
	"fmt"
	"slices"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/internal/text"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/preflight/manifest"
)

const listed = 8

func (r *run) noteResources() {
	if added := onlyIn(r.new.final, r.before()); len(added) > 0 {
		r.note(Added, "it adds "+text.List(added, listed))
	}
	if removed := onlyIn(r.before(), r.new.final); len(removed) > 0 {
		r.note(Removed, "it no longer has "+text.List(removed, listed))
	}
}

func onlyIn(set, other manifest.Set) []string {
	var names []string
	others := other.ByID()
	for id := range set.ByID() {
		if others[id] == nil {
			names = append(names, id.String())
		}
	}
	return lists.Set(names)
}

// grant is one verb on one resource, or a binding to a role that the chart does not define.
type grant struct {
	isClusterWide         bool
	group, resource, verb string
	// names is empty for all.
	names string
}

func grantsOf(set manifest.Set) []grant {
	var grants []grant
	defined := set.ByID()
	for _, o := range set {
		isClusterWide := o.ID.Kind == "ClusterRole" || o.ID.Kind == "ClusterRoleBinding"
		if role := (manifest.ID{Kind: "ClusterRole", Name: o.Text("roleRef", "name")}); o.Hook == "" && o.Text("roleRef", "kind") == role.Kind && defined[role] == nil {
			grants = append(grants, grant{isClusterWide: isClusterWide, resource: role.Name, verb: "act as"})
		}
		if o.ID.Kind != "Role" && o.ID.Kind != "ClusterRole" {
			continue
		}
		for _, rule := range o.Items("rules") {
			for _, group := range rule.Items("apiGroups") {
				for _, resource := range rule.Items("resources") {
					for _, verb := range rule.Items("verbs") {
						grants = append(grants, grant{isClusterWide, group.Text(), resource.Text(), verb.Text(), rule.Get("resourceNames").Pruned().Text()})
					}
				}
			}
		}
	}
	return grants
}

func (g grant) covers(other grant) bool {
	fits := func(own, wanted string) bool { return own == wanted || own == "*" }
	return (g.isClusterWide || !other.isClusterWide) && (g.names == "" || g.names == other.names) &&
		fits(g.group, other.group) && fits(g.resource, other.resource) && fits(g.verb, other.verb)
}

func (r *run) noteRBAC() {
	before := grantsOf(r.before())
	var wider []string
	for _, now := range grantsOf(r.new.final) {
		if slices.ContainsFunc(before, func(was grant) bool { return was.covers(now) }) {
			continue
		}
		described := fmt.Sprintf("%s %s", now.verb, now.resource)
		if now.group != "" {
			described += "." + now.group
		}
		if now.isClusterWide {
			described += " cluster-wide"
		}
		wider = append(wider, described)
	}
	if len(wider) > 0 {
		r.note(WiderRBAC, "it may now "+text.List(lists.Set(wider), listed))
	}
}

package preflight

import (
	"slices"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/internal/text"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/preflight/manifest"
)

// checkRBAC notes the permissions that the candidate's roles and bindings give and the current version's do not.
func (r *run) checkRBAC() {
	currentGrants := grantsIn(r.currentObjects())
	var added []string
	for _, wanted := range grantsIn(r.candidate.objects) {
		isCovered := slices.ContainsFunc(currentGrants, func(held grant) bool { return held.covers(wanted) })
		if !isCovered {
			added = append(added, wanted.String())
		}
	}
	if len(added) > 0 {
		r.note(WiderRBAC, "it may now "+text.List(lists.Set(added), maxNamesInNote))
	}
}

// grant is one verb on one resource, or a binding to a ClusterRole that the chart does not define.
type grant struct {
	isClusterWide         bool
	group, resource, verb string
	// resourceNames is the rule's list as JSON. It is empty if the grant is for objects of any name.
	resourceNames string
}

func (g grant) String() string {
	description := g.verb + " " + g.resource
	if g.group != "" {
		description += "." + g.group
	}
	if g.isClusterWide {
		description += " cluster-wide"
	}
	return description
}

// covers reports whether g allows all that other allows.
func (g grant) covers(other grant) bool {
	matches := func(held, wanted string) bool { return held == wanted || held == "*" }
	coversScope := g.isClusterWide || !other.isClusterWide
	coversNames := g.resourceNames == "" || g.resourceNames == other.resourceNames
	coversAction := matches(g.group, other.group) && matches(g.resource, other.resource) && matches(g.verb, other.verb)
	return coversScope && coversNames && coversAction
}

func grantsIn(objects manifest.Set) []grant {
	var grants []grant
	defined := objects.ByID()
	for _, object := range objects {
		kind := object.ID.Kind
		isClusterWide := kind == "ClusterRole" || kind == "ClusterRoleBinding"
		role := manifest.ID{Kind: "ClusterRole", Name: object.Text("roleRef", "name")}
		bindsForeignRole := object.Text("roleRef", "kind") == role.Kind && defined[role] == nil
		if bindsForeignRole && object.Hook == "" {
			grants = append(grants, grant{isClusterWide: isClusterWide, resource: role.Name, verb: "act as"})
		}
		if kind == "Role" || kind == "ClusterRole" {
			for _, rule := range object.Items("rules") {
				grants = append(grants, grantsInRule(rule, isClusterWide)...)
			}
		}
	}
	return grants
}

func grantsInRule(rule manifest.Value, isClusterWide bool) []grant {
	var grants []grant
	resourceNames := rule.Get("resourceNames").Pruned().Text()
	for _, group := range rule.Items("apiGroups") {
		for _, resourceType := range rule.Items("resources") {
			for _, verb := range rule.Items("verbs") {
				grants = append(grants, grant{
					isClusterWide: isClusterWide,
					group:         group.Text(),
					resource:      resourceType.Text(),
					verb:          verb.Text(),
					resourceNames: resourceNames,
				})
			}
		}
	}
	return grants
}

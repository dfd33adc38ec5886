package operator

import (
	"cmp"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/problem"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin/yamltree"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/gitops"
)

// maxPermutations is the number of input sets above which the operator refuses a ResourceSet.
const maxPermutations = 10_000

// selected returns the providers that an item of inputsFrom selects.
func selected(reference *yamltree.Node, providers []*gitops.Object) ([]*gitops.Object, error) {
	if name := reference.Text("name"); name != "" {
		return slices.DeleteFunc(slices.Clone(providers), func(o *gitops.Object) bool { return o.ID.Name != name }), nil
	}
	var written *metav1.LabelSelector
	if err := json.Unmarshal(reference.Get("selector").JSON(), &written); err != nil || written == nil {
		return nil, errNoSelector
	}
	selector, err := metav1.LabelSelectorAsSelector(written)
	if err != nil {
		return nil, errNoSelector
	}
	return slices.DeleteFunc(slices.Clone(providers), func(o *gitops.Object) bool {
		own := labels.Set{}
		for _, key := range o.Get("metadata", "labels").Keys() {
			own[key] = o.Text("metadata", "labels", key)
		}
		return !selector.Matches(own)
	}), nil
}

// inputGroup is the input sets that one object provides.
type inputGroup struct {
	name string
	sets []*yamltree.Node
}

// inputs is what a ResourceSet's templates are expanded with.
type inputs struct {
	// sets has one mapping for each time that the templates are expanded.
	sets []*yamltree.Node
	// unknown has a warning for each provider whose input sets are not in git.
	unknown []*pawlv1.Problem
}

// readInputs combines a ResourceSet's own input sets with those of its providers.
func readInputs(set *gitops.Object, providers []*gitops.Object) (inputs, *failure) {
	groups, unknown, failed := readGroups(set, providers)
	found := inputs{unknown: unknown}
	if failed != nil {
		return found, failed
	}
	strategy := set.Spec("inputStrategy", "name")
	switch name := cmp.Or(strategy.Text(), "Flatten"); {
	case name != "Flatten" && name != "Permute":
		return found, &failure{at: set.At(strategy), cause: "inputStrategy.name must be Flatten or Permute"}
	case len(groups) == 0 && len(unknown) == 0:
		found.sets = []*yamltree.Node{yamltree.NewMap()}
	case name == "Flatten":
		for _, group := range groups {
			found.sets = append(found.sets, group.sets...)
		}
	case len(unknown) > 0:
		// Every permutation has a part that is unknown.
	case len(groups[0].sets) > maxPermutations:
		cause := fmt.Sprintf("its inputs have more than %d permutations", maxPermutations)
		return found, &failure{at: set.At(strategy), cause: cause}
	default:
		found.sets = permute(groups)
	}
	return found, nil
}

// readGroups returns the input sets that git has, and a warning for each provider whose input sets it lacks.
func readGroups(
	set *gitops.Object, providers []*gitops.Object,
) (groups []inputGroup, unknown []*pawlv1.Problem, _ *failure) {
	if inline := set.Spec().List("inputs"); len(inline) > 0 {
		if i := slices.IndexFunc(inline, func(n *yamltree.Node) bool { return n.Kind != yamltree.Map }); i >= 0 {
			return nil, nil, &failure{at: set.At(inline[i]), cause: "each item of inputs must be a mapping"}
		}
		groups = append(groups, newGroup(set, inline))
	}
	warn := func(reference *yamltree.Node, why string) {
		message := fmt.Sprintf("%s takes inputs from %s, so the releases that it makes from them are not seen",
			set.ID, why)
		unknown = append(unknown, problem.Warning(set.At(reference), message))
	}
	isRead := map[*gitops.Object]bool{}
	for _, reference := range set.Spec().List("inputsFrom") {
		matches, err := selected(reference, providers)
		if err != nil {
			return nil, nil, &failure{at: set.At(reference), cause: err.Error()}
		}
		if len(matches) == 0 {
			warn(reference, "a provider that is not in git")
		}
		for _, provider := range matches {
			switch providerType := provider.Spec().Text("type"); {
			case isRead[provider]:
			case providerType == "Static":
				groups = append(groups, newGroup(provider, []*yamltree.Node{provider.Spec("defaultValues")}))
			default:
				warn(reference, fmt.Sprintf("the %s provider %s, which only the cluster asks",
					providerType, provider.ID.Name))
			}
			isRead[provider] = true
		}
	}
	return groups, unknown, nil
}

// newGroup adds the built-in fields to the input sets of a ResourceSet or a static provider.
func newGroup(provider *gitops.Object, sets []*yamltree.Node) inputGroup {
	reference := newMap(fields{
		"apiVersion": yamltree.NewString(apiVersion),
		"kind":       yamltree.NewString(string(provider.ID.Kind)),
		"name":       yamltree.NewString(provider.ID.Name),
		"namespace":  yamltree.NewString(provider.NamespaceOrDefault()),
	})
	group := inputGroup{name: provider.ID.Name}
	for i, set := range sets {
		id := cmp.Or(set.Get("id"), unknownID(provider.ID.String(), strconv.Itoa(i)))
		group.sets = append(group.sets, merged(set, newMap(fields{"id": id, "provider": reference})))
	}
	return group
}

// unknownID stands for an id that the operator derives in the cluster. Different parts give different stand-ins.
func unknownID(parts ...string) *yamltree.Node {
	id := yamltree.NewString(gitops.UnknownPrefix + "id" + text.HashID(parts...)[:6])
	id.Marked = id.Value + origin.Unknown.Marker()
	return id
}

// permute returns every combination of one input set from each group. Each set is under its group's name. Only the
// first group can have several sets, because a static provider has just one.
func permute(groups []inputGroup) []*yamltree.Node {
	var permutations []*yamltree.Node
	for i, first := range groups[0].sets {
		permutation := fields{normalName(groups[0].name): first}
		for _, group := range groups[1:] {
			permutation[normalName(group.name)] = group.sets[0]
		}
		permutation["id"] = unknownID(groups[0].name, "permutation", strconv.Itoa(i))
		permutations = append(permutations, newMap(permutation))
	}
	return permutations
}

var nameWord = regexp.MustCompile(`[a-z0-9]+`)

// normalName returns an object's name as a key that a template can write after a dot.
func normalName(name string) string {
	return strings.Join(nameWord.FindAllString(strings.ToLower(name), -1), "_")
}

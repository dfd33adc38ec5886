package search

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/pawl-dev/pawl/services/policy-engine/internal/preflight/manifest"
)

// tagSuffix ends the path of the fact that holds an image's tag and digest.
const tagSuffix = ".image:tag"

var (
	containerNamePattern = regexp.MustCompile(`(ontainers)\[[^\]]*\]`)
	imagePattern         = regexp.MustCompile(`^(?:docker\.io/)?(?:library/)?(.*?)((?::[^:/@]*)?(?:@.*)?)$`)
	workloadKinds        = []string{"Deployment", "StatefulSet", "DaemonSet"}
)

// difference is how a render differs from the current one. It guides the search, and is more lenient than the proof:
// an object is compared with the added object that is most like it, and the names of containers do not count.
type difference struct {
	// missing has the facts that only the current render has, and extra those that only the other render has.
	missing, extra manifest.Facts
}

func (d difference) isEmpty() bool {
	return len(d.missing)+len(d.extra) == 0
}

// compare returns how some objects differ from the current render.
func (s *searcher) compare(objects manifest.Set) difference {
	before, definitionsBefore := splitDefinitions(s.before)
	after, definitionsAfter := splitDefinitions(objects)
	removed, added := before.Compare(after, s.noise)
	maps.Copy(removed, definitionsBefore)
	maps.Copy(added, definitionsAfter)
	removed = normalized(removed)
	added = normalized(added)

	addedIDs := idsOnlyIn(after, before)
	oldIDs := pairObjects(idsOnlyIn(before, after), addedIDs, removed, added)
	extra := manifest.Facts{}
	for fact, count := range added {
		if oldID, isPaired := oldIDs[fact.Object]; isPaired {
			fact.Object = oldID
		} else if slices.Contains(addedIDs, fact.Object) {
			fact.Object.Name = ""
		}
		shared := min(count, removed[fact])
		removed[fact] -= shared
		if removed[fact] == 0 {
			delete(removed, fact)
		}
		if count > shared {
			extra[fact] += count - shared
		}
	}
	return difference{missing: removed, extra: extra}
}

// splitDefinitions takes the CustomResourceDefinitions out of a render, and returns only their metadata as facts. Their
// schemas are most of many renders, and values do not reach them.
func splitDefinitions(objects manifest.Set) (manifest.Set, manifest.Facts) {
	var others manifest.Set
	facts := manifest.Facts{}
	for _, object := range objects {
		if object.ID.Kind != "CustomResourceDefinition" {
			others = append(others, object)
			continue
		}
		for _, at := range leaves(object.Value, pathOfKeys("metadata")) {
			field := manifest.Field{Object: object.ID, Path: "." + at.String()}
			facts[manifest.Fact{Field: field, Line: strings.ToLower(get(object.Value, at).Text())}]++
		}
	}
	return others, facts
}

// normalized drops the names of containers, and splits each image in two, as an upgrade is meant to change the tag.
func normalized(facts manifest.Facts) manifest.Facts {
	result := make(manifest.Facts, len(facts))
	for fact, count := range facts {
		if strings.Contains(fact.Path, "ontainers[") {
			fact.Path = containerNamePattern.ReplaceAllString(fact.Path, "$1[]")
		}
		if start, isImage := strings.CutSuffix(fact.Path, ".image"); isImage {
			parts := imagePattern.FindStringSubmatch(fact.Line)
			tagField := manifest.Field{Object: fact.Object, Path: start + tagSuffix}
			result[manifest.Fact{Field: tagField, Line: parts[2]}] += count
			fact.Line = parts[1]
		}
		result[fact] += count
	}
	return result
}

func idsOnlyIn(objects, others manifest.Set) []manifest.ID {
	isOther := map[manifest.ID]bool{}
	for _, object := range others {
		isOther[object.ID] = true
	}
	var ids []manifest.ID
	for _, object := range objects {
		if !isOther[object.ID] {
			ids = append(ids, object.ID)
		}
	}
	return ids
}

// pairObjects returns for some added objects the removed object whose place each takes.
func pairObjects(removedIDs, addedIDs []manifest.ID, removed, added manifest.Facts) map[manifest.ID]manifest.ID {
	type pair struct{ old, new manifest.ID }
	shared := map[pair]int{}
	for fact := range removed {
		old := fact.Object
		if !slices.Contains(removedIDs, old) {
			continue
		}
		for _, fact.Object = range addedIDs {
			if mayReplace(old, fact.Object) && added[fact] > 0 {
				shared[pair{old, fact.Object}]++
			}
		}
	}
	keepsName := func(p pair) float64 { return points(p.old.Name == p.new.Name, 1) }
	pairs := slices.SortedFunc(maps.Keys(shared), func(a, b pair) int {
		return cmp.Or(cmp.Compare(keepsName(b), keepsName(a)), cmp.Compare(shared[b], shared[a]),
			a.old.Compare(b.old), a.new.Compare(b.new))
	})
	oldIDs := map[manifest.ID]manifest.ID{}
	isTaken := map[manifest.ID]bool{}
	for _, p := range pairs {
		if !isTaken[p.old] && !isTaken[p.new] {
			oldIDs[p.new] = p.old
			isTaken[p.old] = true
			isTaken[p.new] = true
		}
	}
	return oldIDs
}

func mayReplace(old, added manifest.ID) bool {
	return old.Kind == added.Kind ||
		(slices.Contains(workloadKinds, old.Kind) && slices.Contains(workloadKinds, added.Kind))
}

func total(facts manifest.Facts) int {
	sum := 0
	for _, count := range facts {
		sum += count
	}
	return sum
}

func countCommon(a, b manifest.Facts) int {
	sum := 0
	for fact, count := range a {
		sum += min(count, b[fact])
	}
	return sum
}

func isMostlyIn(facts, among manifest.Facts) bool {
	return len(facts) > 0 && 2*countCommon(facts, among) >= total(facts)
}

func sortedFacts(facts manifest.Facts) []manifest.Fact {
	return slices.SortedFunc(maps.Keys(facts), func(a, b manifest.Fact) int {
		return cmp.Or(cmp.Compare(a.Path, b.Path), cmp.Compare(a.Line, b.Line), a.Object.Compare(b.Object))
	})
}

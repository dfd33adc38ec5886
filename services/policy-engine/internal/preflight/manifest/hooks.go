package manifest

import (
	"slices"
	"strings"
)

// hookEvents are the events that Helm knows.
var hookEvents = strings.Fields(`
	pre-install post-install pre-upgrade post-upgrade pre-rollback post-rollback pre-delete post-delete
	test test-success`)

// RunsOn reports whether the object is a hook for an event, such as pre-upgrade. Helm drops a hook that lists any
// event that it does not know.
func (o *Object) RunsOn(event string) bool {
	isListed := false
	for listed := range strings.SplitSeq(strings.ToLower(o.Hook), ",") {
		listed = strings.TrimSpace(listed)
		if !slices.Contains(hookEvents, listed) {
			return false
		}
		isListed = isListed || listed == event
	}
	return isListed
}

// HasUnknownEvent reports whether the object is a hook that Helm drops, because it lists an event that Helm lacks.
func (o *Object) HasUnknownEvent() bool {
	return o.Hook != "" && !slices.ContainsFunc(hookEvents, o.RunsOn)
}

// WithoutUnusedTests drops the hooks that only helm test runs, unless the parser keeps them. It returns a new set that
// is not nil.
func (p *Parser) WithoutUnusedTests(objects Set) Set {
	kept := make(Set, 0, len(objects))
	for _, object := range objects {
		if p.KeepsTestHooks || !isOnlyTestHook(object.Hook) {
			kept = append(kept, object)
		}
	}
	return kept
}

func isOnlyTestHook(hook string) bool {
	return strings.HasPrefix(hook, "test") && !strings.Contains(hook, "pre-") && !strings.Contains(hook, "post-")
}

// HookStrategy is how Helm passes hooks to the post-renderers.
type HookStrategy int

// The strategies, which a HelmRelease calls nohooks, combined and separate.
const (
	SkipHooks HookStrategy = iota
	CombineHooks
	SeparateHooks
)

// split returns the sets that are each post-rendered on their own, and the objects that are not post-rendered. In a
// set that has both, the hooks follow the other objects.
func (h HookStrategy) split(objects Set) (passes []Set, skipped Set) {
	var ordinary, hooks Set
	for _, object := range objects {
		if object.Hook == "" {
			ordinary = append(ordinary, object)
		} else {
			hooks = append(hooks, object)
		}
	}
	switch {
	case h == SkipHooks || len(hooks) == 0:
		return []Set{ordinary}, hooks
	case h == SeparateHooks:
		return []Set{ordinary, hooks}, nil
	default:
		return []Set{slices.Concat(ordinary, hooks)}, nil
	}
}

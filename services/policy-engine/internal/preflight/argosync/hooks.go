package argosync

import (
	"cmp"
	"slices"

	"github.com/pawl-dev/pawl/services/policy-engine/internal/preflight/manifest"
)

const (
	hookAnnotation     = "argocd.argoproj.io/hook"
	helmHookAnnotation = "helm.sh/hook"
)

var (
	// syncPhases are the hooks that a sync which succeeds runs, and otherPhases are the rest of Argo CD's own hooks.
	syncPhases  = []string{"PreSync", "Sync", "PostSync"}
	otherPhases = []string{"SyncFail", "Skip"}
	// mappedHelmEvents are Helm's hooks that Argo CD runs at every sync, be it the first or a later one.
	mappedHelmEvents = []string{"pre-install", "pre-upgrade", "post-install", "post-upgrade"}
)

// TemplateOutput returns the objects that helm template prints. Hooks come last.
func (p Policy) TemplateOutput(objects manifest.Set) manifest.Set {
	var ordinary, hooks manifest.Set
	for _, object := range objects {
		if object.Hook == "" {
			ordinary = append(ordinary, object)
			continue
		}
		isTest := object.RunsOn("test") || object.RunsOn("test-success")
		isSkipped := p.GetSkipHooks() || (p.GetSkipTests() && isTest) || object.HasUnknownEvent()
		if !isSkipped {
			hooks = append(hooks, object)
		}
	}
	return append(ordinary, hooks...)
}

// MarkHooks returns the objects with the Hook that Argo CD sees. Its own annotation comes before Helm's.
func MarkHooks(objects manifest.Set) manifest.Set {
	marked := make(manifest.Set, len(objects))
	for i, object := range objects {
		marked[i] = object.WithHook(cmp.Or(object.Text("metadata", "annotations", hookAnnotation), object.Hook))
	}
	return marked
}

// RunsInSync reports whether a hook is applied by a sync that succeeds.
func RunsInSync(hook *manifest.Object) bool {
	phases := annotationItems(hook, hookAnnotation)
	if containsAny(phases, syncPhases) {
		return true
	}
	return !containsAny(phases, otherPhases) && containsAny(annotationItems(hook, helmHookAnnotation), mappedHelmEvents)
}

// HookLife is what becomes of a hook's object between one sync and the next.
type HookLife int

// The lives of a hook.
const (
	// DeletedAfterSync is a hook that is gone by the next sync, or whose name is generated.
	DeletedAfterSync HookLife = iota
	// DeletedBeforeSync is a hook that stays until the next sync deletes it and creates it again.
	DeletedBeforeSync
	// Updated is a hook that stays, and that the next sync applies like an ordinary object.
	Updated
)

// LifeOf reads a hook's deletion policies, which are Argo CD's and Helm's together.
func LifeOf(hook *manifest.Object) HookLife {
	policies := slices.Concat(annotationItems(hook, "argocd.argoproj.io/hook-delete-policy"),
		annotationItems(hook, "helm.sh/hook-delete-policy"))
	switch {
	case hook.Text("metadata", "name") == "" || containsAny(policies, []string{"HookSucceeded", "hook-succeeded"}):
		return DeletedAfterSync
	case containsAny(policies, []string{"BeforeHookCreation", "before-hook-creation"}):
		return DeletedBeforeSync
	case containsAny(policies, []string{"HookFailed", "hook-failed"}):
		return Updated
	default:
		return DeletedBeforeSync
	}
}

// WithoutRepeats keeps only the last of the objects that have one identity.
func WithoutRepeats(objects manifest.Set) manifest.Set {
	last := make(map[manifest.ID]int, len(objects))
	for i, object := range objects {
		last[object.ID] = i
	}
	var unique manifest.Set
	for i, object := range objects {
		if last[object.ID] == i || object.Text("metadata", "name") == "" {
			unique = append(unique, object)
		}
	}
	return unique
}

func containsAny(items, wanted []string) bool {
	return slices.ContainsFunc(items, func(item string) bool { return slices.Contains(wanted, item) })
}

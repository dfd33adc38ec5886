package manifest

import (
	"encoding/json"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/kyaml/resid"
)

// FaultKind is a reason for kustomize to refuse a render that Helm alone would accept.
type FaultKind int

// The kinds of fault.
const (
	RepeatedKey FaultKind = iota + 1
	// NonStringKey is a key such as 8080 or true, written without quotes.
	NonStringKey
	RepeatedObject
	MissingName
)

// Fault is something in a render that makes Flux's post-rendering fail.
type Fault struct {
	Kind   FaultKind
	Object *Object
	// Field is the path of the key at fault. It is nil if the fault is with the whole object.
	Field []string
}

// Faults returns what keeps a chart's output from passing through kustomize. Flux labels every release with
// kustomize, so this matters whether or not the release has post-renderers, which are given as JSON.
func (p *Parser) Faults(objects Set, renderers [][]byte) []Fault {
	var faults []Fault
	passes, _ := p.Hooks.split(objects)
	for _, pass := range passes {
		loadable, unloadable := splitLoadable(pass)
		var badKeys []Fault
		for _, object := range loadable {
			badKeys = append(badKeys, object.badKeys()...)
		}
		if len(badKeys) > 0 && len(renderers) > 0 {
			badKeys = withoutMendedKeys(badKeys, loadable, renderers[0])
		}
		faults = slices.Concat(faults, unloadable, badKeys)
	}
	return faults
}

// kustomizeID is what kustomize tells objects apart by. Unlike an ID, it has the API's version, and it does not know
// the release's namespace.
type kustomizeID struct{ apiVersion, kind, namespace, name string }

func (o *Object) kustomizeID() kustomizeID {
	apiVersion := o.Text("apiVersion")
	group, version := resid.ParseGroupVersion(apiVersion)
	name := o.Text("metadata", "name")
	id := resid.NewResIdWithNamespace(resid.NewGvk(group, version, o.ID.Kind), name, o.Text("metadata", "namespace"))
	return kustomizeID{apiVersion: apiVersion, kind: o.ID.Kind, namespace: id.EffectiveNamespace(), name: name}
}

// splitLoadable returns the objects that kustomize can load together, and a fault for each other object.
func splitLoadable(objects Set) (loadable Set, unloadable []Fault) {
	isSeen := map[kustomizeID]bool{}
	for _, object := range objects {
		id := object.kustomizeID()
		switch {
		case id.name == "" && !strings.HasSuffix(id.kind, "List"):
			unloadable = append(unloadable, Fault{Kind: MissingName, Object: object})
		case isSeen[id]:
			unloadable = append(unloadable, Fault{Kind: RepeatedObject, Object: object})
		default:
			loadable = append(loadable, object)
		}
		isSeen[id] = true
	}
	return loadable, unloadable
}

// withoutMendedKeys drops the faults that the first post-renderer mends. kustomize refuses a bad key only as it
// writes its output, and by then a patch may have rewritten the map or deleted the object. Only a real build of the
// text as it was written can tell.
func withoutMendedKeys(badKeys []Fault, objects Set, rendererJSON []byte) []Fault {
	var renderer postRenderer
	if json.Unmarshal(rendererJSON, &renderer) != nil {
		return badKeys
	}
	built, err := kustomize(renderer.kustomization(), joinDocuments(objects, (*Object).writtenText))
	if err != nil {
		return badKeys
	}
	// A patch may rename an object, so only the kinds are compared.
	isRefusedKind := map[string]bool{}
	for _, object := range built.Resources() {
		if _, err := object.AsYAML(); err != nil {
			isRefusedKind[object.GetKind()] = true
		}
	}
	return slices.DeleteFunc(badKeys, func(fault Fault) bool {
		isInList := len(fault.Object.sections[0].within) > 0 // A List is refused as it is loaded.
		return !isInList && !isRefusedKind[fault.Object.ID.Kind]
	})
}

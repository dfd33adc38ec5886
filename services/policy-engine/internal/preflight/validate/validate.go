// Package validate says, without a cluster, whether the API server would accept an object of a built-in kind.
//
// It takes the server's own steps in the server's order:
//
//   - decode.go reads the object into its type from k8s.io/api, and finds wrong types and unknown or repeated fields.
//   - merge.go works out what an update leaves in the cluster, which depends on how Helm sends the object.
//   - kinds.go has a row for each kind, with its defaults, its rules, and its rules for changes. The other files hold
//     those, by subject. They are written out here because k8s.io/kubernetes cannot be imported.
//
// A rule belongs here only if the server is certain to apply it. Admission that depends on other objects, such as
// quotas and webhooks, is left out. differential_test.go compares the package with a real API server: after adding a
// rule, add the fields that it reads to an object in testdata, and run that test.
package validate

import "slices"

// LibraryMinor is the minor version of Kubernetes that k8s.io/api describes. A newer cluster may have further fields
// and further values of enums.
const LibraryMinor = 37

// Object is a Kubernetes object as it is decoded from JSON. This package never changes an Object.
type Object = map[string]any

// Method is how Helm sends an object to the API server.
type Method int

// The methods. Only ServerSideApply and StrictReplace refuse an unknown field. Helm's own OpenAPI validation stands
// down for a server that can validate fields, and the other methods do not ask the server to do so.
const (
	// ClientSideApply creates an object with a POST, and updates it with a three-way strategic merge patch.
	ClientSideApply Method = iota
	// ServerSideApply creates and updates an object with an apply patch.
	ServerSideApply
	// Replace is Helm 3's forced upgrade, which updates an object with a PUT.
	Replace
	// StrictReplace is Helm 4's forced upgrade, whose PUT asks for strict field validation.
	StrictReplace
)

// Options describe the cluster, and how an object gets there.
type Options struct {
	// Minor is the cluster's minor version of Kubernetes.
	Minor  int
	Method Method
	// RefusesUnknownFields is true if the client checks the names of the fields, whatever the method.
	RefusesUnknownFields bool
}

// Create returns the reasons for which the API server would refuse to create an object. It returns nil for a kind
// that is not built in.
func Create(object Object, options Options) []Problem {
	k := kindOf(object)
	if k == nil {
		return nil
	}
	if options.Method == StrictReplace {
		options.Method = ClientSideApply // A forced upgrade creates objects as any other upgrade does.
	}
	found := &report{options: options}
	typed := k.decode(found, object)
	k.setDefaults(typed)
	k.checkMetadata(found.root(), typed)
	k.check(found.root(), typed)
	return found.withoutConsequences()
}

// Update returns the reasons for which the API server would refuse to change an object. before is what Helm has sent
// last, and after is what Helm would send now.
func Update(before, after Object, options Options) []Problem {
	if after["kind"] == "CustomResourceDefinition" {
		return definitionChanges(before, after)
	}
	k := kindOf(after)
	if k == nil || k != kindOf(before) {
		return Create(after, options)
	}
	earlier := &report{options: options}
	live := k.decode(earlier, before)
	k.setDefaults(live)

	found := &report{options: options, isUpdate: true}
	merged := k.merge(found, live, before, after)
	if merged == nil {
		return found.problems
	}
	k.setDefaults(merged)
	// The rules for changes come first, because some of them clear fields as the server does.
	k.checkChange(found.root(), live, merged)
	k.checkMetadata(found.root(), merged)
	k.check(found.root(), merged)

	// A field that could not be read in one of the two objects only seems to change.
	found.problems = slices.DeleteFunc(found.problems, func(problem Problem) bool {
		return problem.Change != nil && !slices.Equal(earlier.unreadIn(problem.Field), found.unreadIn(problem.Field))
	})
	return found.withoutConsequences()
}

// UnknownFields returns the paths of the fields that an object has and its built-in kind lacks.
func UnknownFields(object Object) []string {
	k := kindOf(object)
	if k == nil {
		return nil
	}
	found := &report{}
	k.decode(found, object)
	return found.unknown
}

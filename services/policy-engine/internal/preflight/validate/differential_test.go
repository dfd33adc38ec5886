//go:build e2e

package validate_test

import (
	"flag"
	"fmt"
	"slices"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/pawl-dev/pawl/services/policy-engine/internal/preflight/validate"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/preflight/validate/crd"
)

var (
	seed      = flag.Uint64("seed", 1, "decides which mutations the differential test makes")
	mutations = flag.Int("mutations", 4000, "how many mutations the differential test makes")
)

// minCaughtPercent is the share of the server's refusals that the validator must refuse too.
const minCaughtPercent = 95

var methodNames = map[validate.Method]string{
	validate.ClientSideApply: "client-side",
	validate.ServerSideApply: "server-side",
	validate.Replace:         "replace",
	validate.StrictReplace:   "strict replace",
}

// comparison sends objects to both the validator and the server, and counts their answers.
type comparison struct {
	t       *testing.T
	server  *server
	mutator *mutator
	// definition is the CRD of the custom objects.
	definition *crd.Definition

	sent, refused, caught, falselyRefused int
}

// TestDifferential compares the validator with a real API server on random mutations of realistic objects. With -v it
// lists each refusal that the validator has missed.
func TestDifferential(t *testing.T) {
	objects := realisticObjects(t)
	c := &comparison{t: t, server: startServer(t), mutator: newMutator(*seed, objects)}
	first := slices.IndexFunc(objects, isDefinition)
	c.definition = crd.Load(objects[first])
	c.server.install(objects[first])
	objects = slices.Delete(objects, first, first+1)

	for range *mutations / 2 {
		c.compareCreate(c.pickObject(objects))
	}
	for _, object := range objects {
		c.server.install(object)
	}
	for c.sent < *mutations {
		c.compareUpdate(c.pickObject(objects))
	}

	t.Logf("seed %d: of %d mutations the server refused %d, and Pawl refused %d of those (%.1f%%) and %d others",
		*seed, c.sent, c.refused, c.caught, 100*float64(c.caught)/float64(c.refused), c.falselyRefused)
	if c.refused < c.sent/4 || c.refused > c.sent*9/10 {
		t.Error("the server gives nearly the same answer to every mutation, so the comparison shows little")
	}
	if c.caught*100 < c.refused*minCaughtPercent {
		t.Errorf("Pawl must refuse at least %d%% of what the server refuses", minCaughtPercent)
	}
}

func isDefinition(object validate.Object) bool {
	return object["kind"] == "CustomResourceDefinition"
}

// pickObject picks the larger of two objects, so that an object with more fields gets more mutations.
func (c *comparison) pickObject(objects []validate.Object) validate.Object {
	a := pick(c.mutator, objects...)
	b := pick(c.mutator, objects...)
	if len(asJSON(a)) < len(asJSON(b)) {
		return b
	}
	return a
}

func (c *comparison) compareCreate(original validate.Object) {
	method := pick(c.mutator, validate.ClientSideApply, validate.ServerSideApply)
	object, mutation := c.mutator.mutate(original, false)
	err := c.server.tryCreate(object, method)
	if apierrors.IsAlreadyExists(err) {
		return // The mutation has given it the name of another object.
	}
	description := fmt.Sprintf("%s create of %s %s", methodNames[method], nameOf(original), mutation)
	c.count(description, c.validate(nil, object, method), err)
}

func (c *comparison) compareUpdate(before validate.Object) {
	method := pick(c.mutator, validate.ClientSideApply, validate.ClientSideApply, validate.ServerSideApply,
		validate.ServerSideApply, validate.Replace, validate.StrictReplace)
	isReplace := method == validate.Replace || method == validate.StrictReplace
	if isReplace && before["kind"] == "Job" {
		return // The server refuses to replace even an unchanged Job, because it has generated the Job's selector.
	}
	after, mutation := c.mutator.mutate(before, true)
	if nameOf(after) != nameOf(before) {
		return
	}
	err := c.server.tryUpdate(before, after, method)
	description := fmt.Sprintf("%s update of %s %s", methodNames[method], nameOf(before), mutation)
	c.count(description, c.validate(before, after, method), err)
}

func nameOf(object validate.Object) string {
	return wrap(object).GetKind() + " " + wrap(object).GetName()
}

// validate returns Pawl's reasons to refuse an object. before is nil for a create.
func (c *comparison) validate(before, after validate.Object, method validate.Method) []string {
	if isDefinition(after) || after["kind"] == "Database" {
		var reasons []string
		for _, fault := range c.validateCustom(before, after, method) {
			reasons = append(reasons, fault.Error())
		}
		return reasons
	}
	options := validate.Options{Minor: c.server.minor, Method: method}
	problems := validate.Create(after, options)
	if before != nil {
		problems = validate.Update(before, after, options)
	}
	var reasons []string
	for _, problem := range problems {
		if problem.Doubt == "" {
			reasons = append(reasons, problem.Field+" "+problem.Reason)
		}
	}
	return reasons
}

func (c *comparison) validateCustom(before, after validate.Object, method validate.Method) field.ErrorList {
	options := crd.Options{ServerSide: method == validate.ServerSideApply}
	switch {
	case !isDefinition(after):
		return c.definition.ValidateObject(after, before, options)
	case before == nil:
		return crd.Load(after).ValidateCreate(options)
	default:
		return crd.Load(after).ValidateUpdate(crd.Load(before), nil, options)
	}
}

func (c *comparison) count(description string, reasons []string, refusal error) {
	c.sent++
	switch {
	case refusal == nil && len(reasons) > 0:
		c.falselyRefused++
		c.t.Errorf("FALSE ALARM: %s: %.200s", description, reasons[0])
	case refusal != nil && len(reasons) > 0:
		c.refused++
		c.caught++
	case refusal != nil:
		c.refused++
		c.t.Logf("missed: %s: %.300s", description, refusal)
	}
}

package appset

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/pawl-dev/pawl/services/internal/problem"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin/yamltree"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/gitops"
)

// The keys of the controller's settings for what it may do to Applications.
const (
	policyKey   = "applicationsetcontroller.policy"
	overrideKey = "applicationsetcontroller.enable.policy.override"
)

// ignoredFields returns the parts of an Application that the controller no longer changes once the Application exists.
func (r *run) ignoredFields(application *yamltree.Node) []gitops.IgnoredField {
	var ignored []gitops.IgnoredField
	add := func(node, rule *yamltree.Node, description string) {
		description = fmt.Sprintf("%s (%s)", description, problem.Where(r.set.At(rule)))
		ignored = append(ignored, gitops.IgnoredField{Node: node, Rule: description})
	}
	if policy := r.syncPolicy(); policy.Text() == "create-only" || policy.Text() == "create-delete" {
		const format = "the policy %s keeps %s from updating its Applications"
		add(application, policy, fmt.Sprintf(format, policy.Value, r.set.ID))
	}
	for _, rule := range r.set.Spec().List("ignoreApplicationDifferences") {
		if name := rule.Text("name"); name != "" && name != application.Text("metadata", "name") {
			continue
		}
		const format = "ignoreApplicationDifferences of %s covers %s"
		for _, pointer := range rule.List("jsonPointers") {
			add(gitops.AtPointer(application, pointer.Value), pointer, fmt.Sprintf(format, r.set.ID, pointer.Value))
		}
		for _, expression := range rule.List("jqPathExpressions") {
			for _, node := range atJQPath(application, expression.Value) {
				add(node, expression, fmt.Sprintf(format, r.set.ID, expression.Value))
			}
		}
	}
	return ignored
}

// syncPolicy returns the policy in force, or nil. A policy of the controller's own wins unless it allows overrides.
func (r *run) syncPolicy() *yamltree.Node {
	own := r.set.Spec("syncPolicy", "applicationsSync")
	allowsOverride := r.settings.Text(policyKey) == ""
	if r.settings.Text(overrideKey) != "" {
		allowsOverride = r.settings.IsTrue(overrideKey)
	}
	if !allowsOverride {
		own = nil
	}
	return cmp.Or(own, r.settings.Get(policyKey))
}

var (
	jqField  = regexp.MustCompile(`^(?:\.([A-Za-z_]\w*)|\."([^"\\]*)"|\.?\["([^"\\]*)"\])`)
	jqItems  = regexp.MustCompile(`^\.?\[(\d*)\]`)
	jqSelect = regexp.MustCompile(`^select\(\s*((?:\.\w+)+)\s*(==|!=)\s*"([^"\\]*)"\s*\)`)
	// jqAlternative matches the operators with which an expression can lead outside the path that it starts with.
	jqAlternative = regexp.MustCompile(`,|//|\$`)
	jqString      = regexp.MustCompile(`"[^"]*"`)
)

// atJQPath returns the nodes that a jq expression selects. It reads fields, indexes and a select that compares a field
// with a string. Where it meets anything else, it returns the nodes that it has reached, which include the right ones.
func atJQPath(root *yamltree.Node, expression string) []*yamltree.Node {
	nodes := []*yamltree.Node{root}
	if jqAlternative.MatchString(jqString.ReplaceAllString(expression, "")) {
		return nodes
	}
	for {
		expression = strings.TrimLeft(expression, " \t\r\n|?")
		step, length := parseJQStep(expression)
		if step == nil {
			return nodes
		}
		var next []*yamltree.Node
		for _, node := range nodes {
			next = append(next, step(node)...)
		}
		nodes = slices.DeleteFunc(next, func(node *yamltree.Node) bool { return node == nil })
		expression = expression[length:]
	}
}

// jqStep returns the nodes that one step leads to. Some may be nil.
type jqStep func(from *yamltree.Node) []*yamltree.Node

// parseJQStep returns the first step of an expression, and that step's length. The step is nil if it is not understood.
func parseJQStep(expression string) (step jqStep, length int) {
	if found := jqField.FindStringSubmatch(expression); found != nil {
		key := found[1] + found[2] + found[3]
		return func(from *yamltree.Node) []*yamltree.Node { return []*yamltree.Node{from.Field(key)} }, len(found[0])
	}
	if found := jqItems.FindStringSubmatch(expression); found != nil {
		return func(from *yamltree.Node) []*yamltree.Node {
			if index, err := strconv.Atoi(found[1]); err == nil {
				return []*yamltree.Node{from.Item(index)}
			}
			return slices.AppendSeq(slices.Clone(from.Items), maps.Values(from.Fields))
		}, len(found[0])
	}
	if found := jqSelect.FindStringSubmatch(expression); found != nil {
		return func(from *yamltree.Node) []*yamltree.Node {
			isEqual := from.Text(strings.Split(found[1], ".")[1:]...) == found[3]
			if isEqual != (found[2] == "==") {
				return nil
			}
			return []*yamltree.Node{from}
		}, len(found[0])
	}
	return nil, 0
}

package gitops

import (
	"fmt"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/pawl-dev/pawl/services/internal/problem"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin/yamltree"
)

// ImageUpdater is the kind that configures Argo CD Image Updater.
const ImageUpdater Kind = "ImageUpdater.argocd-image-updater.argoproj.io"

// Applier returns the name of the program that puts the object in its cluster, for a message.
func (o *Object) Applier() string {
	isGenerated := o.Generator != nil && o.Generator.ID.Kind == ApplicationSet
	if isGenerated || o.Unit.Source != nil {
		return "Argo CD"
	}
	return "Flux"
}

// SyncsAutomatically reports whether Argo CD syncs an Application without being asked.
func (o *Object) SyncsAutomatically() bool {
	automated := o.Spec("syncPolicy", "automated")
	return automated != nil && (automated.Get("enabled") == nil || automated.IsTrue("enabled"))
}

// ignoredByApplication returns the fields that ignoreDifferences of the object's Application covers. A change to such
// a field starts no automated sync, and with RespectIgnoreDifferences no sync applies it.
func (o *Object) ignoredByApplication() []IgnoredField {
	app := o.Unit.Source.Application
	respects := func(option *yamltree.Node) bool { return option.Text() == "RespectIgnoreDifferences=true" }
	if !app.SyncsAutomatically() && !slices.ContainsFunc(app.Spec().List("syncPolicy", "syncOptions"), respects) {
		return nil
	}
	var fields []IgnoredField
	add := func(written *yamltree.Node, covered ...*yamltree.Node) {
		description := fmt.Sprintf("ignoreDifferences of %s covers %q of %s (%s)",
			app.ID, written.Text(), o.ID, problem.Where(app.At(written)))
		for _, node := range covered {
			fields = append(fields, IgnoredField{Node: node, Rule: description})
		}
	}
	for _, rule := range app.Spec().List("ignoreDifferences") {
		if !o.isNamedByDifference(rule) {
			continue
		}
		for _, pointer := range rule.List("jsonPointers") {
			add(pointer, AtPointer(o.Node, pointer.Text()))
		}
		for _, expression := range rule.List("jqPathExpressions") {
			add(expression, atJQPath(o.Node, expression.Text())...)
		}
	}
	return fields
}

func (o *Object) isNamedByDifference(rule *yamltree.Node) bool {
	group, _, hasGroup := strings.Cut(o.Text("apiVersion"), "/")
	if !hasGroup {
		group = ""
	}
	hasItsGroup, _ := path.Match(rule.Text("group"), group) // An invalid pattern matches nothing.
	hasItsKind, _ := path.Match(rule.Text("kind"), o.Text("kind"))
	hasItsName := rule.Text("name") == "" || rule.Text("name") == o.ID.Name
	return hasItsGroup && hasItsKind && hasItsName && namespacesMatch(rule.Text("namespace"), o.ID.Namespace)
}

// jqStep matches the next step of a jq path. It captures a key in one of three spellings, an index, or the key and
// the text that a select compares. A step that captures nothing is [], which takes every item.
var jqStep = regexp.MustCompile(`^[\s|]*(?:\.(\w+)|\."([^"]+)"|\.?\["([^"]+)"\]|\.?\[(\d*)\]|` +
	`select\(\s*\.(\w+)\s*==\s*"([^"]*)"\s*\))\??`)

// atJQPath returns the nodes that a jq path selects. It stops at the first step that it does not know, and so errs
// towards covering more.
func atJQPath(root *yamltree.Node, expression string) []*yamltree.Node {
	nodes := []*yamltree.Node{root}
	for {
		step := jqStep.FindStringSubmatch(expression)
		if step == nil {
			return nodes
		}
		expression = expression[len(step[0]):]
		var next []*yamltree.Node
		for _, n := range nodes {
			next = append(next, followJQStep(n, step)...)
		}
		nodes = slices.DeleteFunc(next, func(n *yamltree.Node) bool { return n == nil })
	}
}

func followJQStep(n *yamltree.Node, step []string) []*yamltree.Node {
	key := step[1] + step[2] + step[3]
	index, indexErr := strconv.Atoi(step[4])
	comparedKey := step[5]
	switch {
	case key != "":
		return []*yamltree.Node{n.Field(key)}
	case indexErr == nil:
		return []*yamltree.Node{n.Item(index)}
	case comparedKey != "" && n.Text(comparedKey) == step[6]:
		return []*yamltree.Node{n}
	case comparedKey != "":
		return nil
	}
	children := slices.Clone(n.Items)
	for _, name := range n.Keys() {
		children = append(children, n.Field(name))
	}
	return children
}

package policy

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/problem"
)

const annotationPrefix = "pawl.dev/"

// ChartAnnotation holds a release's chart policy.
const ChartAnnotation = annotationPrefix + string(KeyChart)

var annotationKeys = map[string]Key{
	"chart": KeyChart, "skip": KeySkip, "hold": KeyHold, "accept": KeyAccept, "window": KeyWindow,
	"min-age": KeyMinAge, "group": KeyGroup, "preflight": KeyPreflight, "delivery": KeyDelivery,
}

var (
	imageAnnotations = []string{"images", "image", "image-order", "image-tag", "image-repository", "image-registry"}
	fluxV1Locks      = []string{"fluxcd.io/locked", "flux.weave.works/locked"}
)

// IsAnnotation reports whether an annotation's key concerns Pawl.
func IsAnnotation(key string) bool {
	return strings.HasPrefix(strings.ToLower(key), annotationPrefix) || slices.Contains(fluxV1Locks, key)
}

// Annotated is what a release's annotations say.
type Annotated struct {
	Settings Settings
	// Problems holds an error for each annotation that cannot be obeyed.
	Problems []*pawlv1.Problem
	// NamesPolicy is true if there is a chart policy among them, valid or not.
	NamesPolicy bool
}

// ReadAnnotations checks a release's annotations. Later ones override earlier ones.
func ReadAnnotations(annotations []*pawlv1.Annotation) Annotated {
	read := Annotated{Settings: Settings{}}
	for _, annotation := range annotations {
		if fault := read.add(annotation); fault != nil {
			read.Problems = append(read.Problems, fault)
		}
	}
	return read
}

func (a *Annotated) add(annotation *pawlv1.Annotation) *pawlv1.Problem {
	fullName, value, at := annotation.GetKey(), annotation.GetValue(), annotation.GetLocation()
	if slices.Contains(fluxV1Locks, fullName) {
		if value == "true" {
			a.Settings[KeyHold] = Setting{Text: fullName, Origin: problem.Where(at)}
		}
		return nil
	}
	name := strings.TrimPrefix(fullName, annotationPrefix)
	if stem, _, _ := strings.Cut(name, "."); slices.Contains(imageAnnotations, stem) {
		return problem.Warning(at, fullName+" has no effect: this version of Pawl updates charts only")
	}
	key, known := annotationKeys[name]
	if !known {
		// A misspelt hold or skip must not let an update through.
		hint := text.Suggest(name, slices.Sorted(maps.Keys(annotationKeys)))
		return problem.Error(at, fmt.Sprintf("unknown annotation %s; %s", fullName, hint))
	}
	a.NamesPolicy = a.NamesPolicy || key == KeyChart
	if key == KeyHold && strings.TrimSpace(value) == "" {
		value = "no reason given"
	}
	if err := a.Settings.Set(key, value, problem.Where(at)); err != nil {
		return problem.Error(at, fullName+": "+err.Error())
	}
	return nil
}

package policy

import (
	"maps"
	"slices"
	"strings"
)

const (
	pawlDomain       = "pawl.dev"
	annotationPrefix = pawlDomain + "/"
)

// ChartAnnotation holds a release's chart policy.
const ChartAnnotation = annotationPrefix + string(KeyChart)

// The keys that exist only as annotations, and not in pawl.yaml.
const (
	// KeyTagPath, KeyRepositoryPath and KeyRegistryPath give the values path of one part of an image.
	KeyTagPath        Key = "image-tag"
	KeyRepositoryPath Key = "image-repository"
	KeyRegistryPath   Key = "image-registry"
	// KeyIgnoreRollback names versions whose lowering was not a rollback, such as a typing error that was corrected.
	KeyIgnoreRollback Key = "ignore-rollback"
)

// annotationNames maps the names that appear in annotation keys to the settings that they stand for.
type annotationNames map[string]Key

func (n annotationNames) sorted() []string { return slices.Sorted(maps.Keys(n)) }

// nameOf returns the first name, in alphabetical order, that stands for key. There must be such a name.
func (n annotationNames) nameOf(key Key) string {
	for _, name := range n.sorted() {
		if n[name] == key {
			return name
		}
	}
	panic("policy: no annotation stands for " + string(key))
}

// objectAnnotations are written as pawl.dev/NAME, and apply to the whole object.
var objectAnnotations = annotationNames{
	"accept":          KeyAccept,
	"chart":           KeyChart,
	"delivery":        KeyDelivery,
	"fix":             KeyFix,
	"group":           KeyGroup,
	"hold":            KeyHold,
	"ignore-rollback": KeyIgnoreRollback,
	"image-order":     KeyImageOrder,
	"images":          KeyImages,
	"min-age":         KeyMinAge,
	"preflight":       KeyPreflight,
	"skip":            KeySkip,
	"step":            KeyStep,
	"step-pause":      KeyStepPause,
	"window":          KeyWindow,
}

// imageAnnotations are written as pawl.dev/NAME.IMAGE, and apply to one image.
var imageAnnotations = annotationNames{
	"accept":           KeyAccept,
	"ignore-rollback":  KeyIgnoreRollback,
	"image":            KeyImages,
	"image-order":      KeyImageOrder,
	"image-registry":   KeyRegistryPath,
	"image-repository": KeyRepositoryPath,
	"image-tag":        KeyTagPath,
	"skip":             KeySkip,
	"step":             KeyStep,
}

// Meaning is the parsed key of an annotation.
type Meaning struct {
	// Key is the setting that the annotation makes, or "" if the annotation is unknown.
	Key Key
	// Image is the name of the image that the annotation applies to, or "" if it applies to the whole object.
	Image string
	// IsFluxV1 is true for an annotation of Flux v1.
	IsFluxV1 bool
}

// MeaningOf parses the key of an annotation.
func MeaningOf(key string) Meaning {
	domain, name, _ := strings.Cut(key, "/")
	if domain != pawlDomain {
		return parseFluxV1Key(domain, name)
	}
	stem, image, hasDot := strings.Cut(name, ".")
	switch {
	case !hasDot:
		return Meaning{Key: objectAnnotations[name]}
	case image != "":
		return Meaning{Key: imageAnnotations[stem], Image: image}
	}
	return Meaning{}
}

// IsAboutImages reports whether the annotation applies only to images, and not to the chart.
func (m Meaning) IsAboutImages() bool {
	return m.Image != "" || m.Key == KeyImages || m.Key == KeyImageOrder || m.Key == KeyAutomated
}

// IsPath reports whether the annotation gives the values path of an image's tag, repository or registry.
func (m Meaning) IsPath() bool {
	return m.Key == KeyTagPath || m.Key == KeyRepositoryPath || m.Key == KeyRegistryPath
}

// FormatKey returns the annotation key as a user writes it. It panics if no annotation has this meaning.
func (m Meaning) FormatKey() string {
	switch {
	case m.IsFluxV1:
		return formatFluxV1Key(m)
	case m.Image != "":
		return annotationPrefix + imageAnnotations.nameOf(m.Key) + "." + m.Image
	}
	return annotationPrefix + objectAnnotations.nameOf(m.Key)
}

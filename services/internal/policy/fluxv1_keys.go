package policy

import (
	"strings"

	"github.com/pawl-dev/pawl/internal/text"
)

// This file and fluxv1.go hold all that the package knows about the annotations of Flux v1. This file covers their
// keys, and fluxv1.go their values.

const (
	fluxV1Domain = "fluxcd.io"
	// weaveDomain is the domain that Flux v1 used before fluxcd.io. Both domains have the same annotations.
	weaveDomain = "flux.weave.works"
)

// The keys that only Flux v1 has.
const (
	// KeyAutomated turns updates on or off for the images of an object.
	KeyAutomated Key = "automated"

	keyLocked Key = "locked"
	keyIgnore Key = "ignore"
	// keyLockNote says who has locked the object, or why.
	keyLockNote Key = "remark"
)

// fluxV1ObjectAnnotations are written as fluxcd.io/NAME.
var fluxV1ObjectAnnotations = annotationNames{
	"automated":   KeyAutomated,
	"ignore":      keyIgnore,
	"locked":      keyLocked,
	"locked_msg":  keyLockNote,
	"locked_user": keyLockNote,
}

// fluxV1ImageAnnotations are written as NAME.fluxcd.io/IMAGE.
var fluxV1ImageAnnotations = annotationNames{
	"filter":     KeyImages,
	"registry":   KeyRegistryPath,
	"repository": KeyRepositoryPath,
	"tag":        KeyTagPath,
}

// fluxV1FilterStem starts the other form of a tag filter, fluxcd.io/tag.IMAGE.
const fluxV1FilterStem = "tag"

// fluxV1TagAll looks like the name of an annotation, but Flux v1 never read it from an object.
const (
	fluxV1TagAll     = "tag_all"
	fluxV1TagAllHint = "Flux v1 reads it only on its command line; use " + annotationPrefix + string(KeyImages)
)

func isFluxV1Domain(domain string) bool { return domain == fluxV1Domain || domain == weaveDomain }

// parseFluxV1Key parses the annotation key DOMAIN/NAME. It returns the zero value if the domain is not Flux v1's.
func parseFluxV1Key(domain, name string) Meaning {
	if isFluxV1Domain(domain) {
		if stem, image, _ := strings.Cut(name, "."); stem == fluxV1FilterStem && image != "" {
			return Meaning{Key: KeyImages, Image: image, IsFluxV1: true}
		}
		return Meaning{Key: fluxV1ObjectAnnotations[name], IsFluxV1: true}
	}
	if subdomain, parent, _ := strings.Cut(domain, "."); isFluxV1Domain(parent) && name != "" {
		return Meaning{Key: fluxV1ImageAnnotations[subdomain], Image: name, IsFluxV1: true}
	}
	return Meaning{}
}

// formatFluxV1Key is the inverse of parseFluxV1Key. It always uses the domain fluxcd.io.
func formatFluxV1Key(meaning Meaning) string {
	if meaning.Image != "" {
		return fluxV1ImageKey(fluxV1ImageAnnotations.nameOf(meaning.Key), meaning.Image)
	}
	return fluxV1Domain + "/" + fluxV1ObjectAnnotations.nameOf(meaning.Key)
}

func fluxV1ImageKey(subdomain, image string) string {
	return subdomain + "." + fluxV1Domain + "/" + image
}

// fluxV1Domains lists the domains and subdomains of Flux v1 that are suggested for a mistyped domain.
func fluxV1Domains() []string {
	domains := []string{fluxV1Domain, weaveDomain}
	for _, subdomain := range fluxV1ImageAnnotations.sorted() {
		domains = append(domains, subdomain+"."+fluxV1Domain)
	}
	return domains
}

// mayBeFluxV1Domain is a cheap and rough test of whether a domain resembles a domain of Flux v1.
func mayBeFluxV1Domain(domain string) bool {
	return strings.Contains(domain, "fl") || strings.Contains(domain, "weave")
}

// guessFluxV1Key returns the Flux v1 annotation key that the unknown key DOMAIN/NAME was probably meant to be, or "".
// A value that looks like a tag filter suggests a filter's key.
func guessFluxV1Key(domain, name, value string) string {
	stem, image, hasDot := strings.Cut(name, ".")
	if hasDot && fluxV1ImageAnnotations[stem] != "" {
		return fluxV1ImageKey(stem, image)
	}
	isFilter := hasPatternPrefix(value) || strings.HasPrefix(value, semverPrefix)
	resemblesFilterKey := hasDot && text.Closest(stem, []string{fluxV1FilterStem}) != ""
	var guess string
	switch {
	case isFilter && !hasDot:
		guess = fluxV1FilterStem + "." + name
	case isFilter || resemblesFilterKey:
		guess = fluxV1FilterStem + "." + image
	default:
		guess = text.Closest(name, fluxV1ObjectAnnotations.sorted())
	}
	return keyIfKnown(domain + "/" + guess)
}

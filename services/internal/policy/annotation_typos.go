package policy

import (
	"fmt"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"

	"github.com/pawl-dev/pawl/internal/text"
)

// maxDomainTypos is how many edits away from a known domain a mistyped domain may be.
const maxDomainTypos = 2

// knownDomains lists the domains that a mistyped domain is compared with. Of two equally close domains the first wins.
var knownDomains = slices.Concat([]string{pawlDomain}, fluxV1Domains())

// IsAnnotation reports whether an annotation concerns Pawl: its key is known, or its domain is or resembles a domain
// that Pawl reads.
func IsAnnotation(key string) bool {
	domain, name, _ := strings.Cut(restoreSlash(key), "/")
	if name == "" {
		return false
	}
	return MeaningOf(key).Key != "" || guessDomain(domain) != ""
}

// hintForUnknownKey returns advice about an unknown annotation, and what the annotation was probably meant to say.
// The hint is "" for an annotation of Flux that has nothing to do with updates.
func hintForUnknownKey(key, value string) (hint string, intended Meaning) {
	domain, name, _ := strings.Cut(key, "/")
	if name == fluxV1TagAll {
		return fluxV1TagAllHint, Meaning{Key: KeyImages}
	}
	if guess := guessKey(key, value); guess != "" {
		return fmt.Sprintf("did you mean %q?", guess), MeaningOf(guess)
	}
	if strings.EqualFold(domain, pawlDomain) {
		return "expected one of " + strings.Join(objectAnnotations.sorted(), ", ") + ", or image.NAME", Meaning{}
	}
	return "", Meaning{}
}

// guessKey returns the known annotation key that an unknown key was probably meant to be, or "".
func guessKey(key, value string) string {
	writtenDomain, name, _ := strings.Cut(restoreSlash(key), "/")
	domain := guessDomain(writtenDomain)
	if withKnownDomain := domain + "/" + name; MeaningOf(withKnownDomain).Key != "" {
		return withKnownDomain
	}
	if domain == pawlDomain {
		return keyIfKnown(annotationPrefix + guessPawlName(name))
	}
	return guessFluxV1Key(domain, name, value)
}

// guessPawlName corrects the part of a key that follows pawl.dev/. The result may still be unknown.
func guessPawlName(name string) string {
	if stem, image, hasDot := strings.Cut(name, "."); hasDot {
		return text.Closest(stem, imageAnnotations.sorted()) + "." + image
	}
	// A bare "image" is more likely a typo for "images" than an image.NAME that lacks its name.
	if imageAnnotations[name] != "" && name != "image" {
		return name + ".NAME"
	}
	return text.Closest(name, objectAnnotations.sorted())
}

func keyIfKnown(key string) string {
	if MeaningOf(key).Key == "" {
		return ""
	}
	return key
}

// guessDomain returns the known domain that written is or resembles, or "".
func guessDomain(written string) string {
	written = strings.ToLower(written)
	hasOtherTopLevelDomain := strings.HasPrefix(written, "pawl.") && strings.Count(written, ".") == 1
	if written == "pawl" || hasOtherTopLevelDomain {
		return pawlDomain
	}
	// Most annotations belong to other tools. This test rules them out before any edit distance is computed.
	if !strings.HasPrefix(written, "p") && !mayBeFluxV1Domain(written) {
		return ""
	}
	for distance := range maxDomainTypos + 1 {
		for _, known := range knownDomains {
			if levenshtein.ComputeDistance(written, known) == distance {
				return known
			}
		}
	}
	return ""
}

// restoreSlash corrects a key such as pawl.dev.hold, which has another separator in place of the slash.
func restoreSlash(key string) string {
	rest, hasPawlDomain := strings.CutPrefix(key, pawlDomain)
	if !hasPawlDomain || strings.Contains(rest, "/") || strings.IndexAny(rest, `.-_\`) != 0 {
		return key
	}
	return annotationPrefix + rest[1:]
}

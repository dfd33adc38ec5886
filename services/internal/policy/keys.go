package policy

import (
	"maps"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"

	"github.com/pawl-dev/pawl/internal/text"
)

const (
	domain           = "pawl.dev"
	annotationPrefix = domain + "/"
	fluxV1           = "fluxcd.io"
	weaveWorks       = "flux.weave.works"
)

// ChartAnnotation holds a release's chart policy.
const ChartAnnotation = annotationPrefix + string(KeyChart)

// What only annotations can say.
const (
	KeyTagPath        Key = "image-tag"
	KeyRepositoryPath Key = "image-repository"
	KeyRegistryPath   Key = "image-registry"
	KeyAutomated      Key = "automated"
	// KeyIgnoreRollback names versions whose lowering was no rollback, such as a typing error that was corrected.
	KeyIgnoreRollback Key = "ignore-rollback"

	keyLocked Key = "locked"
	keyIgnore Key = "ignore"
	// keyRemark says who has locked it, or why.
	keyRemark Key = "remark"
)

var (
	plainKeys = map[string]Key{
		"chart": KeyChart, "skip": KeySkip, "hold": KeyHold, "accept": KeyAccept, "window": KeyWindow, "min-age": KeyMinAge,
		"group": KeyGroup, "preflight": KeyPreflight, "delivery": KeyDelivery, "images": KeyImages, "image-order": KeyImageOrder,
		"ignore-rollback": KeyIgnoreRollback,
	}
	// namedKeys are followed by a dot and the name of an image.
	namedKeys = map[string]Key{
		"image": KeyImages, "image-order": KeyImageOrder, "skip": KeySkip, "accept": KeyAccept,
		"image-tag": KeyTagPath, "image-repository": KeyRepositoryPath, "image-registry": KeyRegistryPath,
		"ignore-rollback": KeyIgnoreRollback,
	}
	legacyKeys = map[string]Key{"automated": KeyAutomated, "locked": keyLocked, "ignore": keyIgnore, "locked_user": keyRemark, "locked_msg": keyRemark}
	// legacySubdomains are followed by Flux v1's domain, a slash and an alias.
	legacySubdomains = map[string]Key{"filter": KeyImages, "tag": KeyTagPath, "repository": KeyRepositoryPath, "registry": KeyRegistryPath}
)

// Meaning is what an annotation's key says. Key is empty for one that is not known.
type Meaning struct {
	Key Key
	// Image names the one image that it is about, if it is about one.
	Image string
	// IsLegacy is true for Flux v1's.
	IsLegacy bool
}

// MeaningOf reads an annotation's key.
func MeaningOf(key string) Meaning {
	host, name, _ := strings.Cut(key, "/")
	stem, image, isNamed := strings.Cut(name, ".")
	subdomain, parent, _ := strings.Cut(host, ".")
	switch isLegacy := host == fluxV1 || host == weaveWorks; {
	case host == domain && !isNamed:
		return Meaning{Key: plainKeys[name]}
	case host == domain && image != "":
		return Meaning{Key: namedKeys[stem], Image: image}
	case isLegacy && stem == "tag" && image != "":
		return Meaning{KeyImages, image, true}
	case isLegacy:
		return Meaning{Key: legacyKeys[name], IsLegacy: true}
	case (parent == fluxV1 || parent == weaveWorks) && name != "":
		return Meaning{legacySubdomains[subdomain], name, true}
	}
	return Meaning{}
}

// IsAboutImages reports whether the annotation says nothing of the chart.
func (m Meaning) IsAboutImages() bool {
	return m.Image != "" || m.Key == KeyImages || m.Key == KeyImageOrder || m.Key == KeyAutomated
}

// IsPath reports whether the annotation says where a part of an image is.
func (m Meaning) IsPath() bool {
	return m.Key == KeyTagPath || m.Key == KeyRepositoryPath || m.Key == KeyRegistryPath
}

// Spell returns the key that says it.
func (m Meaning) Spell() string {
	nameOf := func(keys map[string]Key) string {
		names := slices.Sorted(maps.Keys(keys))
		return names[slices.IndexFunc(names, func(name string) bool { return keys[name] == m.Key })]
	}
	switch {
	case m.IsLegacy && m.Image != "":
		return nameOf(legacySubdomains) + "." + fluxV1 + "/" + m.Image
	case m.IsLegacy:
		return fluxV1 + "/" + nameOf(legacyKeys)
	case m.Image != "":
		return annotationPrefix + nameOf(namedKeys) + "." + m.Image
	}
	return annotationPrefix + nameOf(plainKeys)
}

var domains = func() []string {
	all := []string{domain, fluxV1, weaveWorks}
	for _, subdomain := range slices.Sorted(maps.Keys(legacySubdomains)) {
		all = append(all, subdomain+"."+fluxV1)
	}
	return all
}()

// likelyDomain returns the one that host is, or is a slip for, or "".
func likelyDomain(host string) string {
	host = strings.ToLower(host)
	switch {
	case host == "pawl" || strings.HasPrefix(host, "pawl.") && strings.Count(host, ".") == 1:
		return domain
	case !strings.Contains(host, "fl") && !strings.HasPrefix(host, "p") && !strings.Contains(host, "weave"):
		return ""
	}
	for distance := range 3 {
		for _, known := range domains {
			if levenshtein.ComputeDistance(host, known) == distance {
				return known
			}
		}
	}
	return ""
}

// withSlash mends a key such as pawl.dev.hold, which has another character in place of the slash.
func withSlash(key string) string {
	rest, isOurs := strings.CutPrefix(key, domain)
	if !isOurs || strings.Contains(rest, "/") || strings.IndexAny(rest, `.-_\`) != 0 {
		return key
	}
	return annotationPrefix + rest[1:]
}

// IsAnnotation reports whether an annotation's key concerns Pawl, or is a slip for one that does.
func IsAnnotation(key string) bool {
	host, name, _ := strings.Cut(withSlash(key), "/")
	return name != "" && (MeaningOf(key).Key != "" || likelyDomain(host) != "")
}

// likelyKey returns the known key that an unknown one was meant to be, or "".
func likelyKey(key, value string) string {
	host, name, _ := strings.Cut(withSlash(key), "/")
	host = likelyDomain(host)
	stem, image, isNamed := strings.Cut(name, ".")
	closest := func(word string, keys map[string]Key) string {
		return text.Closest(word, slices.Sorted(maps.Keys(keys)))
	}
	isFilter := strings.HasPrefix(value, "glob:") || strings.HasPrefix(value, "regex") || strings.HasPrefix(value, "semver:")
	var guess string
	switch {
	case MeaningOf(host+"/"+name).Key != "":
		guess = name
	case host == domain && isNamed:
		guess = closest(stem, namedKeys) + "." + image
	case host == domain && namedKeys[name] != "" && name != "image":
		guess = name + ".NAME"
	case host == domain:
		guess = closest(name, plainKeys)
	case isNamed && legacySubdomains[stem] != "":
		return stem + "." + fluxV1 + "/" + image
	case isNamed && (isFilter || text.Closest(stem, []string{"tag"}) != ""):
		guess = "tag." + image
	case isFilter:
		guess = "tag." + name
	default:
		guess = closest(name, legacyKeys)
	}
	if MeaningOf(host+"/"+guess).Key == "" {
		return ""
	}
	return host + "/" + guess
}

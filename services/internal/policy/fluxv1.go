package policy

import (
	"fmt"
	"strings"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
)

// fromFluxV1 returns the setting that one of Flux v1's annotations comes to. The key is empty for none.
func fromFluxV1(key Key, annotation *pawlv1.Annotation) (Key, string, error) {
	value := annotation.GetValue()
	switch {
	case key == KeyImages:
		return key, FluxV1Filter(value), nil
	case key == KeyAutomated && value == "true":
		return KeyImages, everyTag, nil
	case key == KeyAutomated && value == "false":
		return KeyImages, "off", nil
	case value == "true":
		return KeyHold, annotation.GetKey(), nil
	case value == "false" || key == keyIgnore && value == "sync_only":
		return "", "", nil
	}
	return "", "", fmt.Errorf(`%q is neither "true" nor "false"`, value)
}

// FluxV1Filter spells a tag filter as an image policy. With no prefix it is a glob.
func FluxV1Filter(filter string) string {
	if strings.Contains(filter, ":") {
		return strings.Replace(filter, "regexp:", "regex:", 1)
	}
	return "glob:" + filter
}

// Replacement says what to write in place of one of Flux v1's annotations. image is the name
// that Pawl would give the image that it is about.
func Replacement(annotation *pawlv1.Annotation, image string) string {
	meaning := MeaningOf(annotation.GetKey())
	value := annotation.GetValue()
	switch {
	case meaning.Key == KeyImages:
		return fmt.Sprintf("write %s: %q", Meaning{Key: KeyImages, Image: image}.Spell(), strings.TrimPrefix(FluxV1Filter(value), "semver:"))
	case meaning.IsPath():
		return fmt.Sprintf("write %s: %q", Meaning{Key: meaning.Key, Image: image}.Spell(), value)
	case meaning.Key == KeyAutomated && value == "true":
		return "give each image a policy in pawl.dev/image.NAME, or all of them one in pawl.dev/images"
	case meaning.Key == KeyAutomated:
		return `write pawl.dev/images: "off"`
	case meaning.Key == keyRemark || value == "true":
		return "write pawl.dev/hold, with the reason as its value"
	}
	return "remove it"
}

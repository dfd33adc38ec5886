package policy

import (
	"fmt"
	"strings"

	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
)

// addFluxV1 translates a Flux v1 annotation into the equivalent setting, if there is one, and stores that setting.
func (r *annotationReader) addFluxV1(meaning Meaning, annotation *pawlv1.Annotation) error {
	value := annotation.GetValue()
	switch {
	case meaning.Key == keyLockNote:
		r.lockNotes = append(r.lockNotes, value)
		return nil
	case meaning.Key == KeyImages:
		return r.set(meaning, FluxV1Filter(value), annotation)
	case meaning.Key == keyIgnore && value == "sync_only":
		return nil
	case value != "true" && value != "false":
		return fmt.Errorf(`%q is neither "true" nor "false"`, value)
	case meaning.Key == KeyAutomated && value == "true":
		return r.set(Meaning{Key: KeyImages}, everyTag, annotation)
	case meaning.Key == KeyAutomated:
		return r.set(Meaning{Key: KeyImages}, "off", annotation)
	case value == "true":
		// Both locked and ignore hold the object. The annotation's key serves as the reason.
		return r.set(Meaning{Key: KeyHold}, annotation.GetKey(), annotation)
	}
	return nil
}

// appendLockNotes adds the values of locked_user and locked_msg to the reason of a hold that comes from locked.
func (r *annotationReader) appendLockNotes() {
	hold := r.result.Settings[KeyHold]
	if len(r.lockNotes) == 0 || MeaningOf(hold.Annotation).Key != keyLocked {
		return
	}
	hold.Text += ": " + text.Line(strings.Join(r.lockNotes, ", "))
	r.result.Settings[KeyHold] = hold
}

// FluxV1Filter converts a Flux v1 tag filter to an image policy. A filter without a prefix is a glob.
func FluxV1Filter(filter string) string {
	if strings.Contains(filter, ":") {
		return strings.Replace(filter, "regexp:", "regex:", 1)
	}
	return "glob:" + filter
}

// FluxV1Replacement returns advice on what to write in place of a Flux v1 annotation. image is the name by which
// Pawl's own annotations would refer to the image that the annotation applies to.
func FluxV1Replacement(annotation *pawlv1.Annotation, image string) string {
	meaning := MeaningOf(annotation.GetKey())
	value := annotation.GetValue()
	replacement := Meaning{Key: meaning.Key, Image: image}
	switch {
	case meaning.Key == KeyImages:
		imagePolicy := strings.TrimPrefix(FluxV1Filter(value), semverPrefix)
		return fmt.Sprintf("write %s: %q", replacement.FormatKey(), imagePolicy)
	case meaning.IsPath():
		return fmt.Sprintf("write %s: %q", replacement.FormatKey(), value)
	case meaning.Key == KeyAutomated && value == "true":
		return "give each image a policy in pawl.dev/image.NAME, or all of them one in pawl.dev/images"
	case meaning.Key == KeyAutomated:
		return `write pawl.dev/images: "off"`
	case meaning.Key == keyLockNote || value == "true":
		return "write pawl.dev/hold, with the reason as its value"
	}
	return "remove it"
}

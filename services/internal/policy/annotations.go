package policy

import (
	"errors"
	"fmt"
	"strings"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/problem"
)

// Annotated is the policy that annotations give to one chart or image.
type Annotated struct {
	Settings Settings
	// Problems holds an error for each annotation that cannot be obeyed.
	Problems []*pawlv1.Problem
	// HasPolicy is true if an annotation gives a chart or image policy, even an invalid policy.
	HasPolicy bool
}

// ReadAnnotations reads the policy of a release's chart. Later annotations override earlier annotations.
func ReadAnnotations(annotations []*pawlv1.Annotation) Annotated {
	return readAnnotations(annotations, func(m Meaning) bool { return !m.IsAboutImages() })
}

// ReadImageAnnotations reads the policy of one image. The caller has selected the annotations that apply to that
// image, so the image names in their keys are not checked.
func ReadImageAnnotations(annotations []*pawlv1.Annotation) Annotated {
	return readAnnotations(annotations, func(m Meaning) bool { return m.Key != KeyChart })
}

// Check returns the reason why an annotation cannot be obeyed, or nil.
func Check(annotation *pawlv1.Annotation) *pawlv1.Problem {
	result := readAnnotations([]*pawlv1.Annotation{annotation}, func(Meaning) bool { return true })
	if len(result.Problems) == 0 {
		return nil
	}
	return result.Problems[0]
}

func readAnnotations(annotations []*pawlv1.Annotation, isRelevant func(Meaning) bool) Annotated {
	reader := annotationReader{isRelevant: isRelevant, result: Annotated{Settings: Settings{}}}
	for _, annotation := range annotations {
		if err := reader.read(annotation); err != nil {
			found := problem.Error(annotation.GetLocation(), err.Error())
			reader.result.Problems = append(reader.result.Problems, found)
		}
	}
	reader.appendLockNotes()
	return reader.result
}

// annotationReader turns annotations into settings, one annotation at a time.
type annotationReader struct {
	// isRelevant selects the annotations to read. The others are ignored, even if they are invalid.
	isRelevant func(Meaning) bool
	result     Annotated
	// lockNotes holds the values of the Flux v1 annotations that say who has locked the object, and why.
	lockNotes []string
}

// read handles one annotation. Its error names the annotation.
func (r *annotationReader) read(annotation *pawlv1.Annotation) error {
	key := annotation.GetKey()
	meaning := MeaningOf(key)
	if meaning.Key == "" {
		// An unknown key is an error, so that a misspelt hold or filter cannot let an update through.
		hint, intended := hintForUnknownKey(key, annotation.GetValue())
		if hint == "" || !r.isRelevant(intended) {
			return nil
		}
		return fmt.Errorf("unknown annotation %s; %s", key, hint)
	}
	if !r.isRelevant(meaning) {
		return nil
	}
	if where := annotation.GetMisplaced(); where != "" {
		return fmt.Errorf("%s is %s, where it has no effect; move it to metadata.annotations", key, where)
	}
	if err := r.add(meaning, annotation); err != nil {
		return fmt.Errorf("%s: %w", key, err)
	}
	return nil
}

// add validates the value of a known annotation, and stores the setting that it makes.
func (r *annotationReader) add(meaning Meaning, annotation *pawlv1.Annotation) error {
	if meaning.Key == KeyChart || meaning.Key == KeyImages {
		r.result.HasPolicy = true
	}
	value := annotation.GetValue()
	isBlank := strings.TrimSpace(value) == ""
	switch {
	case annotation.GetNotText() && meaning.Key == KeySkip:
		return errors.New(`it must be one string, not a list; join several versions with "||", as in "1.4.8 || 1.4.9"`)
	case annotation.GetNotText():
		return errors.New("it must be one string, not a list or a mapping")
	case meaning.IsPath() && isBlank:
		return errors.New("it takes a values path, such as image.tag")
	case meaning.IsPath():
		return nil // A path is not a setting. The scanner uses it to find the image.
	case meaning.IsFluxV1:
		return r.addFluxV1(meaning, annotation)
	case meaning.Key == KeyHold && isBlank:
		return r.set(meaning, "no reason given", annotation)
	}
	return r.set(meaning, value, annotation)
}

// set stores value under the key of meaning, and records the annotation that it came from.
func (r *annotationReader) set(meaning Meaning, value string, annotation *pawlv1.Annotation) error {
	parse := parseSetting
	if meaning.Image != "" {
		parse = parseImageSetting
	}
	setting, err := parse(meaning.Key, value, annotation.GetLocation())
	if err != nil {
		return err
	}
	setting.Annotation = annotation.GetKey()
	r.result.Settings[meaning.Key] = setting
	if meaning.Key == KeyImages {
		// The value "off" withdraws the policy.
		r.result.HasPolicy = setting.Text != ""
	}
	return nil
}

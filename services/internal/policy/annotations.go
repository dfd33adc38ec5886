package policy

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/problem"
)

// Annotated is what annotations say of one chart or image.
type Annotated struct {
	Settings Settings
	// Problems holds an error for each annotation that cannot be obeyed.
	Problems []*pawlv1.Problem
	// NamesPolicy is true if there is a policy among them, valid or not.
	NamesPolicy bool

	remarks []string
}

// ReadAnnotations reads what a release's annotations say of its chart. Later ones override earlier ones.
func ReadAnnotations(annotations []*pawlv1.Annotation) Annotated {
	return read(annotations, func(m Meaning) bool { return !m.IsAboutImages() })
}

// ReadImageAnnotations takes annotations that all apply to one image, whatever name they give it.
func ReadImageAnnotations(annotations []*pawlv1.Annotation) Annotated {
	return read(annotations, func(m Meaning) bool { return m.Key != KeyChart })
}

// Check returns why an annotation cannot be obeyed, or nil.
func Check(annotation *pawlv1.Annotation) *pawlv1.Problem {
	return cmp.Or(read([]*pawlv1.Annotation{annotation}, func(Meaning) bool { return true }).Problems...)
}

func read(annotations []*pawlv1.Annotation, concerns func(Meaning) bool) Annotated {
	a := Annotated{Settings: Settings{}}
	for _, annotation := range annotations {
		key := annotation.GetKey()
		at := annotation.GetLocation()
		meaning := MeaningOf(key)
		if meaning.Key == "" {
			// A misspelt hold or filter must not let an update through.
			if hint, meant := hintForKey(key, annotation.GetValue()); hint != "" && concerns(meant) {
				a.Problems = append(a.Problems, problem.Error(at, fmt.Sprintf("unknown annotation %s; %s", key, hint)))
			}
		} else if where := annotation.GetMisplaced(); where != "" && concerns(meaning) {
			message := fmt.Sprintf("%s is %s, where it has no effect; move it to metadata.annotations", key, where)
			a.Problems = append(a.Problems, problem.Error(at, message))
		} else if concerns(meaning) {
			if err := a.add(meaning, annotation); err != nil {
				a.Problems = append(a.Problems, problem.Error(at, key+": "+err.Error()))
			}
		}
	}
	if hold := a.Settings[KeyHold]; MeaningOf(hold.Annotation).Key == keyLocked && len(a.remarks) > 0 {
		hold.Text += ": " + text.Line(strings.Join(a.remarks, ", "))
		a.Settings[KeyHold] = hold
	}
	return a
}

// hintForKey returns no hint for an annotation of Flux's that has nothing to do with updates.
func hintForKey(key, value string) (hint string, meant Meaning) {
	host, name, _ := strings.Cut(key, "/")
	switch likely := likelyKey(key, value); {
	case name == "tag_all":
		return "Flux v1 reads it only on its command line; use " + annotationPrefix + string(KeyImages), Meaning{Key: KeyImages}
	case likely != "":
		return fmt.Sprintf("did you mean %q?", likely), MeaningOf(likely)
	case strings.EqualFold(host, domain):
		return "expected one of " + strings.Join(slices.Sorted(maps.Keys(plainKeys)), ", ") + ", or image.NAME", meant
	}
	return "", meant
}

func (a *Annotated) add(meaning Meaning, annotation *pawlv1.Annotation) error {
	key := meaning.Key
	value := annotation.GetValue()
	a.NamesPolicy = a.NamesPolicy || key == KeyChart || key == KeyImages
	switch {
	case annotation.GetNotText() && key == KeySkip:
		return errors.New(`it must be one string, not a list; join several versions with "||", as in "1.4.8 || 1.4.9"`)
	case annotation.GetNotText():
		return errors.New("it must be one string, not a list or a mapping")
	case meaning.IsPath():
		if strings.TrimSpace(value) == "" {
			return errors.New("it takes a values path, such as image.tag")
		}
		return nil
	case key == keyRemark:
		a.remarks = append(a.remarks, value)
		return nil
	case meaning.IsLegacy:
		var err error
		key, value, err = fromFluxV1(key, annotation)
		if err != nil || key == "" {
			return err
		}
	case key == KeyHold && strings.TrimSpace(value) == "":
		value = "no reason given"
	}
	set := a.Settings.Set
	if meaning.Image != "" {
		set = a.Settings.setForImage
	}
	if err := set(key, value, annotation.GetLocation()); err != nil {
		return err
	}
	setting := a.Settings[key]
	setting.Annotation = annotation.GetKey()
	if key == KeyImages {
		a.NamesPolicy = setting.Text != ""
	}
	a.Settings[key] = setting
	return nil
}

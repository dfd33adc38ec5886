package preflight

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/distribution/reference"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/preflight/manifest"
)

// imageRef is a reference in its full spelling.
type imageRef struct{ repository, tag, digest string }

// parseImage returns the zero value for what is not a reference.
func parseImage(image string) (ref imageRef) {
	named, err := reference.ParseNormalizedNamed(image)
	if err != nil {
		return ref
	}
	if tagged, hasTag := named.(reference.Tagged); hasTag {
		ref.tag = tagged.Tag()
	}
	if digested, hasDigest := named.(reference.Digested); hasDigest {
		ref.digest = digested.Digest().String()
	}
	ref.repository = named.Name()
	return ref
}

// gives reports whether a rendered reference pulls the intended image. Given a digest, many charts leave the tag out.
func (ref imageRef) gives(intended imageRef) bool {
	return ref == intended || intended.digest != "" && ref == imageRef{intended.repository, "", intended.digest}
}

// checkIntended looks for each updated image in the render.
func (r *run) checkIntended() {
	for _, image := range r.GetImages() {
		if fault := r.missIntended(image); fault != "" {
			at := path(image.GetKeys())
			r.verdict.Findings = append(r.verdict.Findings, &pawlv1.Finding{
				Check: string(Image), Blocking: true, Path: at.spell(r.new.values), Keys: at, Message: clean(fault), PinId: image.GetPinId(),
			})
		}
	}
}

func (r *run) missIntended(image *pawlv1.IntendedImage) string {
	intended := parseImage(image.GetReference())
	wanted := image.GetReference()
	if intended.repository == "" {
		return wanted + " is not a valid reference"
	}
	if label := r.spoiltLabel(intended); label != "" {
		return label
	}
	before := lists.Map(containersOf(r.before()), imageOf)
	after := lists.Map(containersOf(r.new.final), imageOf)
	if slices.ContainsFunc(after, func(now string) bool { return parseImage(now).gives(intended) }) {
		for _, other := range r.unclaimed(before, after, intended) {
			if ref := parseImage(other); ref.tag == intended.tag {
				message := fmt.Sprintf("the chart also gives the new tag to %s, which does not have it", ref.repository)
				r.assumeImage(ref, image.GetKeys(), image.GetPinId(), message)
			}
		}
		return ""
	}
	const hint = "; see pawl.dev/image-repository.NAME and image-registry.NAME"
	withTag := slices.DeleteFunc(r.unclaimed(before, after, intended), func(now string) bool { return !strings.Contains(now, intended.tag) })
	if len(withTag) == 0 && r.isPassedOn(intended) {
		return ""
	}
	switch found := parseImage(cmp.Or(withTag...)); {
	case len(withTag) == 0:
	case found.repository == intended.repository && found.tag == intended.tag && found.digest == "":
		return fmt.Sprintf("the render has %s without its digest; the chart does not read that field, so clear it or write TAG@DIGEST", withTag[0])
	case found.repository == intended.repository && found.tag == intended.tag:
		return fmt.Sprintf("the render has %s, whose digest would keep another image running; set the digest beside the tag, or clear it", withTag[0])
	case found.repository != "" && found.repository != intended.repository:
		return fmt.Sprintf("the render has %s, not %s, so the tag was looked up in the wrong repository%s", withTag[0], wanted, hint)
	default:
		return fmt.Sprintf("the render has %s, not %s", withTag[0], wanted)
	}
	if same := slices.DeleteFunc(after, func(now string) bool { return parseImage(now).repository != intended.repository }); len(same) > 0 {
		return fmt.Sprintf("the render still has %s, not %s; the chart does not read this tag, or something overrides it", text.List(lists.Set(same), 3), wanted)
	}
	return fmt.Sprintf("the render does not have %s; the chart does not use this value, or that part of it is switched off", wanted)
}

// unclaimed returns the images that are new in the render, less those that other updates intend.
func (r *run) unclaimed(before, after []string, intended imageRef) []string {
	return slices.DeleteFunc(slices.Clone(after), func(now string) bool {
		ref := parseImage(now)
		return slices.Contains(before, now) || ref.gives(intended) || slices.ContainsFunc(r.GetImages(), func(other *pawlv1.IntendedImage) bool {
			return ref.gives(parseImage(other.GetReference()))
		})
	})
}

func imageOf(c container) string { return c.image }

var referenceText = regexp.MustCompile(`[\w][\w./:@-]*`)

// isPassedOn finds an image that is not a container's: in an argument or a file, or in the fields of an operator's object.
func (r *run) isPassedOn(intended imageRef) bool {
	before := r.before().ByID()
	for _, o := range r.new.final {
		words := referenceText.FindAllString(strings.ReplaceAll(o.Text(), `\n`, " "), -1)
		isWhole := slices.ContainsFunc(words, func(word string) bool { return strings.Contains(word, ":") && parseImage(word).gives(intended) })
		hasTag := slices.Contains(words, intended.tag) && (o.ID.Group != "" || o.ID.Kind == "ConfigMap") && before[o.ID] != o
		if isWhole || hasTag && slices.ContainsFunc(words, func(word string) bool { return strings.HasSuffix("/"+intended.repository, "/"+word) }) {
			return true
		}
	}
	return false
}

var validLabel = regexp.MustCompile(`^([A-Za-z0-9]([\w.-]{0,61}[A-Za-z0-9])?)?$`)

// spoiltLabel is for charts that copy the tag into a label, which cannot hold all that a tag can.
func (r *run) spoiltLabel(intended imageRef) string {
	for _, o := range r.new.final {
		for _, labels := range []manifest.Value{o.Get("metadata", "labels"), o.Get("spec", "template", "metadata", "labels")} {
			for _, key := range labels.Keys() {
				_, isNumber := labels.Get(key).Raw.(float64)
				if value := labels.Text(key); strings.HasPrefix(value, intended.tag) && !validLabel.MatchString(value) || isNumber && value == intended.tag {
					return fmt.Sprintf("the chart puts the tag in the label %s of %s, and the API server would refuse %s there", key, o.ID, text.Cut(value, 80))
				}
			}
		}
	}
	return ""
}

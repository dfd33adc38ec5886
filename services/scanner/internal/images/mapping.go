package images

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/policy"
	"github.com/pawl-dev/pawl/services/internal/problem"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin/yamltree"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/fluxv1"
)

// mapping is the path annotations of one image, which say where in the values its tag, repository and registry are.
type mapping map[policy.Key]*pawlv1.Annotation

// first returns the annotation at which problems with the whole mapping are reported.
func (m mapping) first() *pawlv1.Annotation {
	return cmp.Or(m[policy.KeyTagPath], m[policy.KeyRepositoryPath], m[policy.KeyRegistryPath])
}

// mappingsByName groups path annotations by the name that they give their image. Pawl's keys win over Flux v1's.
func mappingsByName(annotations []*pawlv1.Annotation) map[string]mapping {
	mappings := map[string]mapping{}
	for _, annotation := range annotations {
		meaning := policy.MeaningOf(annotation.GetKey())
		if !meaning.IsPath() || policy.Check(annotation) != nil {
			continue
		}
		if mappings[meaning.Image] == nil {
			mappings[meaning.Image] = mapping{}
		}
		earlier := mappings[meaning.Image][meaning.Key]
		if earlier == nil || !meaning.IsFluxV1 || policy.MeaningOf(earlier.GetKey()).IsFluxV1 {
			mappings[meaning.Image][meaning.Key] = annotation
		}
	}
	return mappings
}

func (a *annotator) applyMappings() {
	mappings := mappingsByName(a.annotations)
	for _, name := range slices.Sorted(maps.Keys(mappings)) {
		if invalid := a.applyMapping(name, mappings[name]); invalid != nil {
			a.report(invalid)
			a.invalidMappings[name] = invalid
		}
	}
}

// mappedFields are the fields that a mapping names. Any of them may be absent.
type mappedFields struct{ tag, repository, registry Field }

// applyMapping replaces what the scan found at a mapping's paths with the image that the mapping describes.
func (a *annotator) applyMapping(name string, m mapping) *pawlv1.Problem {
	t := a.tree
	fields, invalid := t.mappedFields(m)
	if invalid != nil {
		return invalid
	}
	scanned := t.scannedImage(name, fields)
	if policy.MeaningOf(m.first().GetKey()).IsFluxV1 && fields.repository.Node == nil {
		var foundAt yamltree.Path
		if scanned != nil {
			foundAt = scanned.repositoryField.Path
			scanned.mappedName = name
		}
		a.report(fluxv1.MissingRepositoryPath(m.first(), name, foundAt))
		return nil
	}
	// The scan supplies the fields that the mapping leaves out.
	if scanned != nil && fields.tag.Node == nil && !scanned.IsWholeReference {
		fields.tag = scanned.Tag.Field
	}
	if scanned != nil && fields.repository.Node == nil && len(scanned.repositoryNodes) > 0 {
		fields.repository = scanned.repositoryField
	}
	image, err := t.imageFromMapping(name, fields)
	if err != nil {
		return problem.Error(m.first().GetLocation(), m.first().GetKey()+": "+err.Error())
	}
	image.mappedName = name
	image.isAutomatable = true
	if scanned != nil {
		image.alias = scanned.alias
	}
	t.images = slices.DeleteFunc(t.images, func(other *Image) bool {
		isSuperseded := other.mappedName == "" && isSameField(other.repositoryField, fields.repository)
		return isSuperseded || slices.Equal(other.Tag.Path, image.Tag.Path)
	})
	t.add(image)
	return nil
}

// isSameField reports whether mapped is present, and has the same path as f.
func isSameField(f, mapped Field) bool {
	return mapped.Node != nil && slices.Equal(f.Path, mapped.Path)
}

func (t *Tree) mappedFields(m mapping) (mappedFields, *pawlv1.Problem) {
	fields := map[policy.Key]Field{}
	for _, key := range slices.Sorted(maps.Keys(m)) {
		f, invalid := t.fieldAt(m[key])
		if invalid != nil {
			return mappedFields{}, invalid
		}
		fields[key] = f
	}
	return mappedFields{
		tag:        fields[policy.KeyTagPath],
		repository: fields[policy.KeyRepositoryPath],
		registry:   fields[policy.KeyRegistryPath],
	}, nil
}

// scannedImage returns the image that the scan has found and that a mapping says more about, or nil.
func (t *Tree) scannedImage(name string, fields mappedFields) *Image {
	for _, image := range t.images {
		if isSameField(image.Tag.Field, fields.tag) {
			return image
		}
	}
	for _, image := range t.images {
		if isSameField(image.repositoryField, fields.repository) {
			return image
		}
	}
	if fields.tag.Node != nil || fields.repository.Node != nil {
		return nil
	}
	if named := t.imagesNamed(policy.Meaning{Image: name}); len(named) == 1 {
		return named[0]
	}
	return nil
}

func (t *Tree) imageFromMapping(name string, fields mappedFields) (*Image, error) {
	const maxQuoted = 80
	repository := fields.repository
	repositoryName, _, _ := splitReference(repository)
	tag, _ := splitDigest(fields.tag)
	switch {
	case repository.Node == nil:
		t.needsDefaults = true
		missing := policy.Meaning{Key: policy.KeyRepositoryPath, Image: name}.FormatKey()
		//nolint:staticcheck // Pawl is a name
		return nil, fmt.Errorf("Pawl cannot tell which repository this is for; give its values path in %s", missing)
	case !isRepository(repositoryName):
		return nil, fmt.Errorf("%s holds %q, which is not an image's repository",
			repository.Path, text.Cut(repository.Text, maxQuoted))
	case tag.Node == nil || slices.Equal(tag.Path, repository.Path):
		image := t.imageFromReference(t.scopeOf(repository), repository, fields.registry, tagOptional)
		if image == nil || t.Root.At(repository.Path) == nil {
			return nil, fmt.Errorf("%s is not a reference that the release's values set", repository.Path)
		}
		return image, nil
	case !isTag(tag.Value()):
		return nil, fmt.Errorf("%s holds %q, which is not a tag", tag.Path, text.Cut(tag.Text, maxQuoted))
	}
	stem := imageStem(fields.tag, "tag")
	return t.imageFromTag(t.scopeOf(fields.tag), stem, fields.tag, repository, fields.registry), nil
}

// pathSegment matches one key or index of a path as Helm's --set writes it.
var pathSegment = regexp.MustCompile(`(?:\\.|[^.\[\]\\])+`)

// fieldAt returns the field that a path annotation names. A repository or a registry may be one of the chart's
// defaults, but a tag must be set in git.
func (t *Tree) fieldAt(annotation *pawlv1.Annotation) (Field, *pawlv1.Problem) {
	var at yamltree.Path
	for _, segment := range pathSegment.FindAllString(strings.TrimSpace(annotation.GetValue()), -1) {
		if index, err := strconv.Atoi(segment); err == nil && index >= 0 && len(t.Root.At(at).List()) > 0 {
			at = append(at, yamltree.Step{Index: index})
		} else {
			at = at.Below(strings.ReplaceAll(segment, `\.`, "."))
		}
	}
	n := t.Root.At(at)
	if n == nil && policy.MeaningOf(annotation.GetKey()).Key != policy.KeyTagPath {
		n = t.defaults.At(at)
		t.needsDefaults = true
	}
	if !isScalar(n) || len(at) == 0 {
		message := annotation.GetKey() + ": " + t.describeBadPath(annotation, n)
		return Field{}, problem.Error(annotation.GetLocation(), message)
	}
	return Field{at, n, t.AsWritten(n)}, nil
}

// describeBadPath says why a path annotation names no scalar. found is the node at the path, or nil.
func (t *Tree) describeBadPath(annotation *pawlv1.Annotation, found *yamltree.Node) string {
	written := annotation.GetValue()
	if looksLikePolicy(written) {
		meaning := policy.MeaningOf(annotation.GetKey())
		meaning.Key = policy.KeyImages
		return fmt.Sprintf("it takes a values path, and %q is a policy; that goes in %s", written, meaning.FormatKey())
	}
	if found != nil {
		return fmt.Sprintf("%s is not a single string; name the field below it", written)
	}
	var paths []string
	for at := range t.Root.Leaves() {
		paths = append(paths, at.String())
	}
	message := "the values have no " + written
	relative := strings.TrimPrefix(strings.TrimPrefix(written, "spec."), "values.")
	if closest := text.Closest(relative, paths); closest != "" {
		message += fmt.Sprintf("; did you mean %q?", closest)
	}
	return message
}

func looksLikePolicy(written string) bool {
	prefix, _, _ := strings.Cut(written, ":")
	hasPolicyPrefix := slices.Contains([]string{"glob", "semver", "regex", "regexp"}, prefix)
	return hasPolicyPrefix || strings.ContainsAny(written, "~^*<>")
}

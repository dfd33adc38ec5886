package source

import (
	"cmp"
	"strings"

	"github.com/Masterminds/semver/v3"
	"google.golang.org/protobuf/proto"

	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
)

// IsExact reports whether what a field holds names one version, whatever the source lists.
func IsExact(field pawlv1.PinField, written string) bool {
	switch field {
	case pawlv1.PinField_PIN_FIELD_TAG:
		return true
	case pawlv1.PinField_PIN_FIELD_RANGE:
		return false
	default:
		_, err := semver.NewVersion(written)
		return err == nil && threeParts.MatchString(written)
	}
}

// Pinned turns a want into one for the chart that runs now, for which the scanner's own copy will do.
// version and digest are as git has them.
func Pinned(want *pawlv1.ArchiveRequest, version, digest string) *pawlv1.ArchiveRequest {
	pinned := proto.CloneOf(want)
	pinned.PinnedVersion = cmp.Or(version, "latest")
	chart := CatalogName(want.GetSource(), want.GetChart())
	pinned.Id = text.HashID("pinned", want.GetSource().GetId(), chart, CanonicalVersion(version), digest)
	return pinned
}

// CanonicalVersion is equal for the spellings that git, an index and a registry have for one version.
func CanonicalVersion(version string) string {
	return strings.ReplaceAll(strings.TrimPrefix(version, "v"), "_", "+")
}

// Image asks whether an image's repository has a tag.
func Image(repository, tag string) (*pawlv1.ArchiveRequest, error) {
	from, err := ForImage(repository)
	if err != nil {
		return nil, err
	}
	return ImageIn(from, tag), nil
}

// ImageIn asks whether an image's source has a tag or a digest.
func ImageIn(from *pawlv1.Source, reference string) *pawlv1.ArchiveRequest {
	id := text.HashID("image", from.GetId(), reference)
	return &pawlv1.ArchiveRequest{Id: id, Source: from, Version: reference, IsImage: true}
}

// Package notes answers the requests for release notes that a round's proposals make. No round waits for it.
//
// Queue notices new proposals, and Job answers their requests (queue.go, job.go). A Reader finds the source
// repositories that a chart or an image names (reader.go), and searches their releases for those of the chart
// (chart.go) and of the program (application.go).
package notes

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/jonboulle/clockwork"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/helm"
	"github.com/pawl-dev/pawl/services/internal/source"
	"github.com/pawl-dev/pawl/services/scanner/internal/notes/releases"
)

const (
	maxVersions = 30
	// maxRepositories bounds how many of the repositories that a chart or an image names are searched.
	maxRepositories = 4
	// maxArchives bounds how many versions of a chart are opened for the notes that they hold.
	maxArchives = 10
	// labelLifetime is long, because Docker Hub counts each read of a manifest as a pull.
	labelLifetime = 7 * 24 * time.Hour
)

// sourceLabels are the annotations and labels that may name a source repository, best first.
var sourceLabels = []string{
	"org.opencontainers.image.source", "org.label-schema.vcs-url", "org.opencontainers.image.url",
}

// Reader reads the notes for one request at a time. It is safe for concurrent use.
type Reader struct {
	Forges *releases.Client
	// Download returns a chart's archive, and Labels returns the annotations and labels of a tag in a registry.
	Download func(ctx context.Context, request *pawlv1.ArchiveRequest) ([]byte, error)
	Labels   func(ctx context.Context, from *pawlv1.Source, tag string) (map[string]string, error)
	// Labelled remembers what the labels of each tag said.
	Labelled *releases.Cache[LabelledSources]
	Clock    clockwork.Clock
}

// LabelledSources is the addresses in the labels of one tag.
type LabelledSources struct {
	Addresses []string
	Expires   time.Time
}

// Read returns the ranges that have any notes. If it also returns an error, the ranges may lack some notes.
func (r *Reader) Read(ctx context.Context, request *pawlv1.NotesRequest) ([]*pawlv1.NotesRange, error) {
	if len(request.GetVersions()) == 0 {
		return nil, nil
	}
	read := r.readChart
	if request.GetKind() == pawlv1.PinKind_PIN_KIND_IMAGE {
		read = r.readImage
	}
	ranges, err := read(ctx, request)
	ranges = slices.DeleteFunc(ranges, func(notes *pawlv1.NotesRange) bool { return len(notes.GetVersions()) == 0 })
	for _, notes := range ranges {
		notes.IsPartial = notes.GetIsPartial() || len(notes.GetVersions()) > maxVersions
		notes.Versions = mostImportant(notes.GetVersions(), (*pawlv1.VersionNotes).GetVersion)
	}
	return ranges, err
}

func (r *Reader) readImage(ctx context.Context, request *pawlv1.NotesRequest) ([]*pawlv1.NotesRange, error) {
	tags := lists.Map(request.GetVersions(), (*pawlv1.Version).GetVersion)
	addresses, err := r.labelledSources(ctx, request.GetSource(), tags[0])
	repositories := r.findRepositories(request, addresses)
	search := applicationSearch{
		subject: pawlv1.NotesSubject_NOTES_SUBJECT_IMAGE,
		name:    normalizeName(path.Base(request.GetName())),
		from:    request.GetFrom().GetVersion(),
		to:      tags[0],
		listed:  tags,
	}
	notes := search.run(ctx, repositories)
	return []*pawlv1.NotesRange{notes}, cmp.Or(err, firstError(repositories))
}

func (r *Reader) readChart(ctx context.Context, request *pawlv1.NotesRequest) ([]*pawlv1.NotesRange, error) {
	versions := mostImportant(request.GetVersions(), (*pawlv1.Version).GetVersion)
	target, err := r.openChart(ctx, request, versions[0])
	if err != nil {
		return nil, err
	}
	// The earlier archive only says where the application's range starts.
	earlier, earlierErr := r.openChart(ctx, request, request.GetFrom())
	addresses := target.Addresses
	var labelsErr error
	if request.GetSource().GetKind() == pawlv1.SourceKind_SOURCE_KIND_OCI {
		var labelled []string
		labelled, labelsErr = r.labelledSources(ctx, request.GetSource(), versions[0].GetVersion())
		addresses = slices.Concat(addresses, labelled)
	}
	addresses = slices.Concat(addresses, []string{versions[0].GetUrl(), request.GetSource().GetAddress()})
	repositories := r.findRepositories(request, addresses)

	name := normalizeName(cmp.Or(target.Name, request.GetName()))
	appVersions := slices.DeleteFunc([]string{earlier.AppVersion, target.AppVersion}, func(version string) bool {
		return version == ""
	})
	labels := lists.Map(versions, (*pawlv1.Version).GetVersion)
	search := chartSearch{name: name, versions: labels, appVersions: appVersions}
	found := search.run(ctx, repositories)
	chartNotes, archivesErr := r.chartNotes(ctx, request, versions, target, found)
	ranges := []*pawlv1.NotesRange{chartNotes}

	if movesForward(earlier.AppVersion, target.AppVersion) {
		application := applicationSearch{
			subject: pawlv1.NotesSubject_NOTES_SUBJECT_APPLICATION,
			name:    name,
			from:    earlier.AppVersion,
			to:      target.AppVersion,
			listed:  []string{target.AppVersion},
		}
		if found.repository != nil {
			application.chartTags = map[string]string{found.repository.Address(): found.owner}
		}
		ranges = append(ranges, application.run(ctx, repositories))
	}
	return ranges, cmp.Or(firstError(repositories), labelsErr, earlierErr, archivesErr)
}

func movesForward(from, to string) bool {
	earlier := parseTag(from)
	later := parseTag(to)
	areKnown := from != "" && to != ""
	return areKnown && !later.isSameVersion(earlier) && slices.Compare(later.numbers, earlier.numbers) >= 0
}

// chartNotes has, for each version, the text of its release or else the notes in its archive.
func (r *Reader) chartNotes(
	ctx context.Context,
	request *pawlv1.NotesRequest,
	versions []*pawlv1.Version,
	target helm.About,
	found chartReleases,
) (*pawlv1.NotesRange, error) {
	notes := &pawlv1.NotesRange{
		Subject:   pawlv1.NotesSubject_NOTES_SUBJECT_CHART,
		From:      request.GetFrom().GetVersion(),
		To:        versions[0].GetVersion(),
		IsPartial: len(versions) < len(request.GetVersions()),
	}
	var firstErr error
	opened := 1
	for i, version := range versions {
		label := source.CanonicalVersion(version.GetVersion())
		published := found.byVersion[version.GetVersion()]
		// Helm's chart-releaser makes the chart's description the text of each release.
		written := strings.TrimSpace(strings.TrimPrefix(published.Text, target.Description))
		if written != "" {
			notes.Link = found.repository.ListLink()
			addVersion(notes, label, written, found.repository.Link(published.Tag))
			continue
		}
		written = target.ChangelogEntry(label)
		switch {
		case written != "":
		case i == 0:
			written = target.Changes
		case target.Changes == "":
			// The publisher does not seem to list changes, so the other archives are not worth a download.
		case opened == maxArchives:
			notes.IsPartial = true
		default:
			opened++
			about, err := r.openChart(ctx, request, version)
			firstErr = cmp.Or(firstErr, err)
			written = about.Changes
		}
		addVersion(notes, label, written, "")
	}
	return notes, firstErr
}

// ErrGone is returned by Reader.Download for an archive that the source no longer has.
var ErrGone = errors.New("the archive is no longer published")

// openChart returns what a version's archive says about itself, or the zero value if the archive is gone.
func (r *Reader) openChart(
	ctx context.Context, request *pawlv1.NotesRequest, version *pawlv1.Version,
) (helm.About, error) {
	archive, err := r.Download(ctx, source.PublishedArchive(request.GetSource(), request.GetName(), version))
	if errors.Is(err, ErrGone) {
		return helm.About{}, nil
	}
	var about helm.About
	if err == nil {
		about, err = helm.ReadAbout(archive)
	}
	if err != nil {
		return helm.About{}, fmt.Errorf("the archive of %s: %w", version.GetVersion(), err)
	}
	return about, nil
}

func (r *Reader) labelledSources(ctx context.Context, from *pawlv1.Source, tag string) ([]string, error) {
	key := text.HashID(from.GetId(), tag)
	cached, _ := r.Labelled.Get(key)
	if r.Clock.Now().Before(cached.Expires) {
		return cached.Addresses, nil
	}
	labels, err := r.Labels(ctx, from, tag)
	if err != nil {
		return cached.Addresses, fmt.Errorf("the labels of %s: %w", tag, err)
	}
	addresses := lists.Map(sourceLabels, func(label string) string { return labels[label] })
	r.Labelled.Put(key, LabelledSources{Addresses: addresses, Expires: r.Clock.Now().Add(labelLifetime)})
	return addresses, nil
}

// findRepositories returns the first few distinct repositories that some addresses point into.
func (r *Reader) findRepositories(request *pawlv1.NotesRequest, addresses []string) []*releases.Repository {
	var found []*releases.Repository
	for _, address := range addresses {
		repository := r.Forges.Find(address, request.GetSource().GetAddress())
		isNew := repository != nil && !slices.ContainsFunc(found, func(known *releases.Repository) bool {
			return strings.EqualFold(known.Address(), repository.Address())
		})
		if isNew {
			found = append(found, repository)
		}
		if len(found) == maxRepositories {
			break
		}
	}
	return found
}

func firstError(repositories []*releases.Repository) error {
	return cmp.Or(lists.Map(repositories, (*releases.Repository).Err)...)
}

// addVersion adds a version's notes, unless they are empty.
func addVersion(notes *pawlv1.NotesRange, version, written, link string) {
	written = text.Cut(strings.ToValidUTF8(strings.TrimSpace(written), ""), releases.MaxTextLength)
	if written != "" {
		notes.Versions = append(notes.Versions, &pawlv1.VersionNotes{Version: version, Text: written, Link: link})
	}
}

// mostImportant returns at most maxVersions of a list that has the newest first. It keeps the first, and drops old
// patches before it drops any minor or major version.
func mostImportant[T any](all []T, versionOf func(T) string) []T {
	const patchIndex = 2
	kept := slices.Clone(all)
	for i := len(kept) - 1; i > 0 && len(kept) > maxVersions; i-- {
		if numbers := parseTag(versionOf(kept[i])).numbers; len(numbers) > patchIndex && numbers[patchIndex] > 0 {
			kept = slices.Delete(kept, i, i+1)
		}
	}
	return kept[:min(len(kept), maxVersions)]
}

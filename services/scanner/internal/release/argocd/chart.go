package argocd

import (
	"errors"
	"fmt"
	"path"
	"regexp"
	"strings"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/git"
	"github.com/pawl-dev/pawl/services/internal/problem"
	catalog "github.com/pawl-dev/pawl/services/internal/source"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin/yamltree"
	"github.com/pawl-dev/pawl/services/scanner/internal/release"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/argocd/source"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/gitops"
)

const ociScheme = "oci://"

// setPackagedChart describes a chart in a Helm repository or a registry.
func setPackagedChart(r *release.Release, from source.Source) {
	r.Version = from.Revision
	r.Message.Field = pawlv1.PinField_PIN_FIELD_CHART_VERSION
	r.Message.Chart = gitops.ShowUnknownVariables(from.Chart.Text())

	address, chart := chartAddress(from)
	isArtifact := chart == ""
	if isArtifact {
		r.Message.Chart = gitops.ShowUnknownVariables(path.Base(address))
	}
	revision := from.Revision.Text()
	switch {
	case from.Revision == nil && !isArtifact:
		r.MarkUnresolved(problem.Error(from.At(), from.String()+" has no targetRevision, which a chart must have"))
	case strings.Contains(revision, "{{"):
		r.External = "the version is a parameter that nothing in git supplies, " + revision
	case strings.HasPrefix(revision, "sha256:"):
		r.Version = nil
		r.Digest = from.Revision
		r.Message.Digest = revision
		r.Message.Field = pawlv1.PinField_PIN_FIELD_TAG
		r.External = "targetRevision is a digest, and there is no tag to say which version that is"
	case from.Node.Text("tagPrefix") != "":
		r.External = "tagPrefix makes the tag differ from the version in targetRevision"
	case isArtifact && from.Dir() != ".":
		r.External = "the chart is the folder " + from.Dir() + " of an OCI artifact"
	case isArtifact && literalTag.MatchString(revision):
		// Argo CD asks the registry for exactly this tag, whereas Helm would turn a "+" into a "_".
		r.Message.Field = pawlv1.PinField_PIN_FIELD_TAG
	}
	if checkKnown(r, from, from.RepoURL, "repoURL") && checkKnown(r, from, from.Chart, "chart") {
		setSource(r, from, address, chart)
	}
}

// literalTag matches a tag that is not also a range, as 1.x is.
var literalTag = regexp.MustCompile(`^(v?\d+(\.\d+){0,2}([-_][\w.-]*)?|[a-wyzA-WYZ][a-zA-Z_-][\w.-]*)$`)

// chartAddress returns the URL of a source's repository, and the chart's name in it. The name is "" if the URL is that
// of the chart itself.
//
// A repoURL without a scheme is a registry, to which the chart's name is appended. With oci://, Argo CD since 3.1
// takes the URL as it is. If the URL does not end in the chart's name, the author means the older form.
func chartAddress(from source.Source) (address, chart string) {
	address = strings.TrimSpace(from.RepoURL.Text())
	chart = from.Chart.Text()
	if !strings.Contains(address, "://") {
		return ociScheme + address, chart
	}
	if strings.HasPrefix(address, ociScheme) && path.Base(address) == chart {
		return address, ""
	}
	return address, chart
}

func setSource(r *release.Release, from source.Source, address, chart string) {
	if from.RepoURL == nil {
		r.MarkUnresolved(problem.Error(from.At(), from.String()+" has no repoURL"))
		return
	}
	found, err := catalog.New(address, chart)
	if err != nil {
		message := fmt.Sprintf("the repoURL of %s is invalid: %v", from.App.ID, err)
		r.MarkUnresolved(problem.Error(from.At(from.RepoURL), message))
		return
	}
	r.Message.Source = found
}

// checkKnown reports whether git holds all of a field. If not, it marks the release as unresolved.
func checkKnown(r *release.Release, from source.Source, field *yamltree.Node, fieldName string) bool {
	if !source.IsUnknown(field) {
		return true
	}
	message := fmt.Sprintf("the %s of %s is unknown: it comes from a Secret, or a parameter that git does not set",
		fieldName, from.App.ID)
	r.MarkUnresolved(problem.Warning(from.At(field), message))
	return false
}

// setGitChart describes a chart that is a folder of a git repository.
func setGitChart(r *release.Release, from source.Source, artifact gitops.Artifact) {
	dir := from.Dir()
	r.Message.Chart = gitops.ShowUnknownVariables(dir)
	r.External = "the chart is taken from git"
	r.Git = &release.GitChart{Dir: dir, RevisionKey: from.App.AsWritten(from.Revision)}
	if from.View != nil && !source.IsUnknown(from.Path) {
		r.LocalChart = release.Chart{View: from.View, Dir: dir}
	}
	switch {
	case source.IsUnknown(from.RepoURL) || source.IsUnknown(from.Revision) || source.IsUnknown(from.Path):
		r.Git.RemoteErr = errors.New("its location comes from a Secret, or a parameter that git does not set")
	case artifact.Refusal() != "":
		r.Git.RemoteErr = fmt.Errorf("%s %s", from, artifact.Refusal())
	default:
		r.Git.Remote = &release.ChartRef{
			GitURL:   from.RepoURL.Text(),
			Revision: gitRevision(r.Git.RevisionKey),
			Paths:    append(from.PathsBesideChart(), dir),
		}
	}
}

var commitID = regexp.MustCompile(`^[0-9a-f]{40}$`)

// gitRevision reads the targetRevision of a git repository.
func gitRevision(written string) git.Revision {
	switch {
	case written == "" || written == "HEAD":
		return git.Revision{}
	case commitID.MatchString(written):
		return git.Revision{Commit: written}
	case strings.ContainsAny(written, "*<>=^~") || strings.HasSuffix(written, ".x"):
		return git.Revision{Range: written}
	default:
		return git.Revision{Name: written}
	}
}

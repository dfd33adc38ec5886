package releases

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/pawl-dev/pawl/internal/text"
	"github.com/pawl-dev/pawl/services/internal/config"
	"github.com/pawl-dev/pawl/services/internal/weburl"
)

const (
	// MaxTextLength bounds the text of one release.
	MaxTextLength = 16_000
	// pageLifetime is short, because a version that has just appeared must find its release.
	pageLifetime    = 5 * time.Minute
	releaseLifetime = 24 * time.Hour
	absenceLifetime = 50 * time.Minute
	// maxPageLength bounds a page from a server that ignores the requested size.
	maxPageLength = 100
)

// reply is a forge's answer for one URL, as it is cached.
type reply struct {
	Releases []Release
	HasNext  bool
	ETag     string
	Expires  time.Time
}

// Page returns a page of releases, newest first, and reports whether another page follows. The first page is 1. A
// repository that is missing or private has no releases.
func (r *Repository) Page(ctx context.Context, number int) (page []Release, hasNext bool) {
	size := "per_page=100"
	if r.project.Kind == config.Gitea {
		size = "limit=50"
	}
	got := r.read(ctx, "/releases?"+size+"&page="+strconv.Itoa(number), decodePage)
	return got.Releases, got.HasNext
}

// Tagged returns the release of a tag, and reports whether there is one.
func (r *Repository) Tagged(ctx context.Context, tag string) (Release, bool) {
	endpoint := "/releases/tags/"
	if r.project.Kind == config.GitLab {
		endpoint = "/releases/"
	}
	got := r.read(ctx, endpoint+url.PathEscape(tag), decodeOne)
	if len(got.Releases) == 0 {
		return Release{}, false
	}
	return got.Releases[0], true
}

// decoder turns a response's body into releases, and says for how long they are current.
type decoder func(content []byte) ([]Release, time.Duration, error)

// read returns the cached reply for an endpoint while that is current, or if the forge cannot be read.
func (r *Repository) read(ctx context.Context, endpoint string, decode decoder) reply {
	address := r.api.String() + endpoint
	// What was read for a source that may see private releases must not reach any other source.
	key := text.HashID(address, strconv.FormatBool(r.mayBePrivate))
	cached, _ := r.client.replies.Get(key)
	if r.err != nil || r.client.clock.Now().Before(cached.Expires) {
		return cached
	}
	fresh, err := r.refresh(ctx, address, cached, decode)
	if err != nil {
		r.err = err
		return cached
	}
	r.client.replies.Put(key, fresh)
	return fresh
}

func (r *Repository) refresh(ctx context.Context, address string, cached reply, decode decoder) (reply, error) {
	now := r.client.clock.Now()
	absent := reply{Expires: now.Add(absenceLifetime)}
	login, err := r.login(ctx)
	if err != nil {
		return reply{}, err
	}
	if login.HasLogin() && !r.mayBePrivate && !r.isConfirmedPublic {
		r.isConfirmedPublic, err = r.isPublic(ctx, login)
		if !r.isConfirmedPublic {
			return absent, err
		}
	}
	response, err := r.client.get(ctx, address, login, cached.ETag)
	if err != nil {
		return reply{}, err
	}
	switch response.status {
	case http.StatusNotFound:
		return absent, nil
	case http.StatusNotModified:
		cached.Expires = now.Add(pageLifetime)
		return cached, nil
	}
	found, lifetime, err := decode(response.content)
	if err != nil {
		return reply{}, fmt.Errorf("%s answered with something other than releases", weburl.Display(r.api))
	}
	return reply{
		Releases: found,
		HasNext:  nextLink.MatchString(strings.Join(response.header.Values("Link"), ",")),
		ETag:     response.header.Get("ETag"),
		Expires:  now.Add(lifetime),
	}, nil
}

var nextLink = regexp.MustCompile(`rel="?next\b`)

// login returns the credential for the repository's requests. A repository that must be public is read without a
// login, so that the forge itself withholds what is private. The exception is github.com, which allows few anonymous
// requests, and where "public" has only one meaning.
func (r *Repository) login(ctx context.Context) (config.Credential, error) {
	configured := r.client.config.CredentialFor(r.api)
	anonymous := config.Credential{
		CAFile:   configured.CAFile,
		CertFile: configured.CertFile,
		KeyFile:  configured.KeyFile,
	}
	isGitHubCom := strings.EqualFold(strings.TrimRight(r.project.URL, "/"), "https://github.com")
	if !r.mayBePrivate && !isGitHubCom {
		return anonymous, nil
	}
	if r.isMirrored {
		return configured, nil // the forge's token is not for the mirror
	}
	holder, hasToken := r.tokenHolder()
	if !hasToken {
		return anonymous, nil
	}
	token, err := r.client.tokens.For(ctx, holder)
	withToken := anonymous
	withToken.Token = config.Literal(token)
	return withToken, err
}

// tokenHolder returns the project whose token is used. A GitHub App is not installed on strangers' repositories, but
// its token for a fleet can read them.
func (r *Repository) tokenHolder() (config.Project, bool) {
	hasApp := r.project.App != config.App{}
	if !hasApp || r.mayBePrivate {
		return r.project, hasApp || r.project.Token.IsSet()
	}
	for _, fleet := range r.client.fleets {
		if fleet.Forge == r.project.Forge {
			return fleet, true
		}
	}
	return config.Project{}, false
}

// isPublic asks GitHub whether anybody may read the repository. The answer is not cached, because a repository may be
// made private at any time.
func (r *Repository) isPublic(ctx context.Context, login config.Credential) (bool, error) {
	response, err := r.client.get(ctx, r.api.String(), login, "")
	if err != nil {
		return false, err
	}
	var repository struct {
		Visibility string `json:"visibility"`
	}
	_ = json.Unmarshal(response.content, &repository) // any other answer means that it is not public
	return response.status == http.StatusOK && repository.Visibility == "public", nil
}

// releaseJSON has the fields of a release on all forges. GitLab has the description where the others have the body.
type releaseJSON struct {
	Tag         string          `json:"tag_name"`
	Body        string          `json:"body"`
	Description string          `json:"description"`
	IsDraft     bool            `json:"draft"`
	IsUpcoming  bool            `json:"upcoming_release"`
	Assets      json.RawMessage `json:"assets"`
}

func decodePage(content []byte) ([]Release, time.Duration, error) {
	var page []releaseJSON
	err := json.Unmarshal(content, &page)
	return published(page[:min(len(page), maxPageLength)]...), pageLifetime, err
}

func decodeOne(content []byte) ([]Release, time.Duration, error) {
	var one releaseJSON
	err := json.Unmarshal(content, &one)
	return published(one), releaseLifetime, err
}

// published leaves out drafts, which a token may be able to see.
func published(all ...releaseJSON) []Release {
	var found []Release
	for _, release := range all {
		if release.IsDraft || release.IsUpcoming || release.Tag == "" {
			continue
		}
		found = append(found, Release{
			Tag:      release.Tag,
			Text:     text.Cut(cmp.Or(release.Body, release.Description), MaxTextLength),
			Archives: archiveNames(release.Assets),
		})
	}
	return found
}

// archiveNames reads a release's assets, which GitLab has in an object and the other forges in a list.
func archiveNames(encoded json.RawMessage) []string {
	var assets struct{ Links []struct{ Name string } }
	if err := json.Unmarshal(encoded, &assets); err != nil {
		_ = json.Unmarshal(encoded, &assets.Links) // the assets are only a hint
	}
	var names []string
	for _, asset := range assets.Links {
		if strings.HasSuffix(asset.Name, ".tgz") {
			names = append(names, asset.Name)
		}
	}
	return names
}

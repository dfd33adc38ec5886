package fetch

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"

	"github.com/pawl-dev/pawl/internal/grpcclient"
	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/internal/redact"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/config"
	"github.com/pawl-dev/pawl/services/internal/sizelimit"
	"github.com/pawl-dev/pawl/services/internal/weburl"
)

const (
	// maxIdlePages may bring no new tag, as a registry may filter a page after cutting it.
	maxIdlePages = 100
	// pageSize is the most that ECR accepts.
	pageSize      = "1000"
	manifestTypes = "application/vnd.oci.image.manifest.v1+json, application/vnd.oci.image.index.v1+json, " +
		"application/vnd.docker.distribution.manifest.v2+json, application/vnd.docker.distribution.manifest.list.v2+json"
)

var (
	nextLink    = regexp.MustCompile(`<([^>]+)>[^<]*rel="?next\b`)
	validDigest = regexp.MustCompile(`^sha(256:[0-9a-f]{64}|512:[0-9a-f]{128})$`)
)

// registry speaks to one repository of an OCI registry. go-containerregistry's own client
// does not serve: it takes any private address for plain HTTP, and then cannot page over
// TLS there, and it refuses a token service on such an address.
type registry struct {
	fetcher    *Fetcher
	repository name.Repository
	credential config.Credential
	// base is the repository's URL in the registry's API.
	base *url.URL
	// mayBePlain is true until it is known whether a registry on loopback speaks TLS.
	mayBePlain bool
	hasLogin   bool
	// loginErr is why there is no login, if looking for one failed.
	loginErr error
}

func (f *Fetcher) registry(address string) (*registry, error) {
	if _, err := weburl.Parse(address); err != nil {
		return nil, fmt.Errorf("the registry's URL is invalid: %w", err)
	}
	address = redact.URL(address)
	scheme, rest, _ := strings.Cut(address, "://")
	repository, err := name.NewRepository(rest)
	if err != nil {
		return nil, fmt.Errorf("%s is not a registry repository", address)
	}
	r := &registry{fetcher: f, repository: repository}
	r.base = &url.URL{Scheme: "https", Host: repository.RegistryStr(), Path: "/v2/" + repository.RepositoryStr()}
	for _, spelling := range []string{"oci://" + rest, "oci://" + repository.Name(), "https://" + rest, address} {
		if target, err := weburl.Parse(spelling); err == nil && r.credential.URL == "" {
			r.credential = f.config.CredentialFor(target)
		}
	}
	if scheme == "http" || r.credential.PlainHTTP {
		r.base.Scheme = "http"
	}
	r.mayBePlain = scheme == "oci" && r.base.Scheme == "https" && grpcclient.IsLoopback(r.base.Hostname())
	return r, nil
}

// listTags reads every page, or fails: part of a list must not pass for all of it.
func (f *Fetcher) listTags(ctx context.Context, listing *pawlv1.Catalogs) error {
	r, err := f.registry(listing.GetFetchedUrl())
	if err != nil {
		return err
	}
	tags := map[string]bool{}
	visited := map[string]bool{}
	idle := 0
	for page := r.base.Path + "/tags/list?n=" + pageSize; page != ""; {
		if visited[page] {
			return errors.New("the registry's pages of tags go round in a circle")
		}
		visited[page] = true
		var more []string
		more, page, err = r.tagPage(ctx, page)
		if err != nil {
			return err
		}
		before := len(tags)
		for _, tag := range more {
			tags[tag] = true
			if len(tags) > sizelimit.Tags {
				return fmt.Errorf("%s has more than the limit of %d tags", r.repository, sizelimit.Tags)
			}
		}
		idle++
		if len(tags) > before {
			idle = 0
		} else if idle > maxIdlePages {
			return fmt.Errorf("%s sent more than %d pages in a row with no new tag", r.repository, maxIdlePages)
		}
	}
	listing.Catalogs = []*pawlv1.Catalog{{
		Versions: lists.Map(slices.Sorted(maps.Keys(tags)), func(tag string) *pawlv1.Version { return &pawlv1.Version{Version: tag} }),
	}}
	return nil
}

func (r *registry) tagPage(ctx context.Context, page string) (tags []string, next string, err error) {
	response, err := r.request(ctx, http.MethodGet, page, "application/json")
	if err != nil {
		return nil, "", err
	}
	defer discard(response)
	var list struct {
		Tags []string `json:"tags"`
	}
	content, err := readAll(response, sizelimit.Manifest)
	if err != nil {
		return nil, "", err
	}
	if err := json.Unmarshal(content, &list); err != nil {
		return nil, "", fmt.Errorf("%s: not a list of tags: %w", weburl.Display(response.Request.URL), err)
	}
	link := nextLink.FindStringSubmatch(strings.Join(response.Header.Values("Link"), ","))
	if link == nil {
		return list.Tags, "", nil
	}
	following, err := response.Request.URL.Parse(link[1])
	if err != nil {
		return nil, "", fmt.Errorf("the link to the next page of tags is invalid: %w", weburl.Cause(err))
	}
	return list.Tags, following.String(), nil
}

// Digest returns the digest of a tag's manifest.
func (f *Fetcher) Digest(ctx context.Context, source *pawlv1.Source, tag string) (string, error) {
	r, err := f.registry(f.URL(source))
	if err != nil {
		return "", err
	}
	manifest := r.base.Path + "/manifests/" + url.PathEscape(tag)
	// Docker Hub does not count a HEAD as a pull.
	response, err := r.request(ctx, http.MethodHead, manifest, manifestTypes)
	if err != nil {
		return "", err
	}
	discard(response)
	if digest := response.Header.Get("Docker-Content-Digest"); validDigest.MatchString(digest) {
		return digest, nil
	}
	response, err = r.request(ctx, http.MethodGet, manifest, manifestTypes)
	if err != nil {
		return "", err
	}
	defer discard(response)
	content, err := readAll(response, sizelimit.Manifest)
	if err != nil {
		return "", err
	}
	if !json.Valid(content) {
		return "", fmt.Errorf("%s: not a manifest", weburl.Display(response.Request.URL))
	}
	return fmt.Sprintf("sha256:%x", sha256.Sum256(content)), nil
}

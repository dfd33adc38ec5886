package fetch

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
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
	manifestTypes = "application/vnd.oci.image.manifest.v1+json, " +
		"application/vnd.oci.image.index.v1+json, " +
		"application/vnd.docker.distribution.manifest.v2+json, " +
		"application/vnd.docker.distribution.manifest.list.v2+json"
)

var validDigest = regexp.MustCompile(`^sha(256:[0-9a-f]{64}|512:[0-9a-f]{128})$`)

// registryClient makes the requests to one repository of an OCI registry.
//
// go-containerregistry reads the challenges and gets the tokens. Its client is not used for the other requests, as it
// assumes plain HTTP for any private address, and sends a login to the registry's host whatever the scheme.
type registryClient struct {
	fetcher    *Fetcher
	repository name.Repository
	credential config.Credential
	// base is the repository's URL in the registry's API.
	base *url.URL
	// mayBePlainHTTP is true until it is known whether a registry on loopback speaks TLS.
	mayBePlainHTTP bool
	// hasLogin is true if a login was found when the registry asked for one.
	hasLogin bool
	// loginErr says why the search for a login failed, if it did.
	loginErr error
}

func (f *Fetcher) newRegistryClient(address string) (*registryClient, error) {
	if _, err := weburl.Parse(address); err != nil {
		return nil, fmt.Errorf("the registry's URL is invalid: %w", err)
	}
	address = redact.URL(address)
	scheme, rest, _ := strings.Cut(address, "://")
	repository, err := name.NewRepository(rest)
	if err != nil {
		return nil, fmt.Errorf("%s is not a registry repository", address)
	}
	r := &registryClient{fetcher: f, repository: repository}
	r.base = &url.URL{Scheme: "https", Host: repository.RegistryStr(), Path: "/v2/" + repository.RepositoryStr()}
	// The credential may be configured under any of the repository's names.
	for _, alias := range []string{"oci://" + rest, "oci://" + repository.Name(), "https://" + rest, address} {
		if target, err := weburl.Parse(alias); err == nil && r.credential.URL == "" {
			r.credential = f.config.CredentialFor(target)
		}
	}
	if scheme == "http" || r.credential.PlainHTTP {
		r.base.Scheme = "http"
	}
	r.mayBePlainHTTP = scheme == "oci" && r.base.Scheme == "https" && grpcclient.IsLoopback(r.base.Hostname())
	return r, nil
}

// listTags fills listing with a registry repository's tags.
func (f *Fetcher) listTags(ctx context.Context, listing *pawlv1.Catalogs) error {
	r, err := f.newRegistryClient(listing.GetFetchedUrl())
	if err != nil {
		return err
	}
	tags, err := r.readAllTags(ctx)
	if err != nil {
		return err
	}
	versions := lists.Map(tags, func(tag string) *pawlv1.Version { return &pawlv1.Version{Version: tag} })
	listing.Catalogs = []*pawlv1.Catalog{{Versions: versions}}
	return nil
}

// Digest returns the digest of a tag's manifest.
func (f *Fetcher) Digest(ctx context.Context, source *pawlv1.Source, tag string) (string, error) {
	r, err := f.newRegistryClient(f.URL(source))
	if err != nil {
		return "", err
	}
	manifest := r.base.Path + "/manifests/" + url.PathEscape(tag)
	// HEAD is tried first, because Docker Hub does not count it as a pull.
	response, err := r.request(ctx, http.MethodHead, manifest, manifestTypes)
	if err != nil {
		return "", err
	}
	drainAndClose(response)
	if digest := response.Header.Get("Docker-Content-Digest"); validDigest.MatchString(digest) {
		return digest, nil
	}
	// The registry names no digest, so compute it from the manifest.
	response, err = r.request(ctx, http.MethodGet, manifest, manifestTypes)
	if err != nil {
		return "", err
	}
	defer drainAndClose(response)
	content, err := readLimited(response, sizelimit.Manifest)
	if err != nil {
		return "", err
	}
	if !json.Valid(content) {
		return "", fmt.Errorf("%s: not a manifest", weburl.Display(response.Request.URL))
	}
	return fmt.Sprintf("sha256:%x", sha256.Sum256(content)), nil
}

// download reads a manifest or a blob; kind is "manifests" or "blobs". If reference is a digest, the content is
// verified against it.
func (r *registryClient) download(ctx context.Context, kind, reference string, limit int64) ([]byte, error) {
	path := r.base.Path + "/" + kind + "/" + url.PathEscape(reference)
	response, err := r.request(ctx, http.MethodGet, path, manifestTypes+", */*")
	if err != nil {
		return nil, err
	}
	defer drainAndClose(response)
	return readVerified(response, limit, validDigest.FindString(reference))
}

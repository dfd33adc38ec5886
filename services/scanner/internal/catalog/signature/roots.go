package signature

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/jonboulle/clockwork"
	"github.com/sigstore/sigstore-go/pkg/root"
	"github.com/sigstore/sigstore-go/pkg/tuf"
	"github.com/theupdateframework/go-tuf/v2/metadata"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/config"
	"github.com/pawl-dev/pawl/services/scanner/internal/catalog/fetch"
)

const (
	// rootLifetime is how long a trusted root stays in memory, and failureLifetime how long a failure to get one does.
	rootLifetime    = time.Hour
	failureLifetime = time.Minute
	// diskLifetimeDays is how long the copy on disk is used without asking the TUF repository.
	diskLifetimeDays = 1
	tufTimeout       = time.Minute
)

// Roots gets the trusted root for keyless signatures, when the first of them needs it. It is safe for concurrent use.
type Roots struct {
	Settings config.Sigstore
	Fetcher  *fetch.Fetcher
	// Dir is the scanner's data directory.
	Dir   string
	Clock clockwork.Clock

	mutex   sync.Mutex
	trusted *root.TrustedRoot
	err     error
	expires time.Time
}

func (r *Roots) load(ctx context.Context) (*root.TrustedRoot, error) {
	if file := r.Settings.TrustedRootFile; file != "" {
		trusted, err := root.NewTrustedRootFromPath(file)
		if err != nil {
			return nil, fmt.Errorf("sigstore.trustedRootFile cannot be read: %w", err)
		}
		return trusted, nil
	}
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if r.Clock.Now().Before(r.expires) {
		return r.trusted, r.err
	}
	r.trusted, r.err = r.download(ctx)
	r.expires = r.Clock.Now().Add(rootLifetime)
	if r.err != nil {
		r.err = fmt.Errorf("there is no trusted root; allow its host, or set sigstore.tufMirror or "+
			"sigstore.trustedRootFile in the configuration: %w", r.err)
		r.expires = r.Clock.Now().Add(failureLifetime)
	}
	return r.trusted, r.err
}

func (r *Roots) download(ctx context.Context) (*root.TrustedRoot, error) {
	ctx, cancel := context.WithTimeout(ctx, tufTimeout)
	defer cancel()
	options := &tuf.Options{
		Root:              tuf.DefaultRoot(),
		RepositoryBaseURL: cmp.Or(string(r.Settings.TUFMirror), tuf.DefaultMirror),
		CachePath:         filepath.Join(r.Dir, "sigstore-v1"),
		CacheValidity:     diskLifetimeDays,
		Fetcher: tufFetcher(func(address string, limit int64) ([]byte, error) {
			return r.Fetcher.File(ctx, address, limit)
		}),
	}
	if file := r.Settings.TUFRootFile; file != "" {
		var err error
		options.Root, err = os.ReadFile(file)
		if err != nil {
			return nil, err
		}
	}
	return root.FetchTrustedRootWithOptions(options)
}

// tufFetcher lets the TUF client download with a function.
type tufFetcher func(address string, limit int64) ([]byte, error)

// DownloadFile reports a missing file in the form by which the TUF client knows that it has the newest root.
func (download tufFetcher) DownloadFile(address string, limit int64, _ time.Duration) ([]byte, error) {
	content, err := download(address, limit)
	if fetch.ErrorKind(err) == pawlv1.ArchiveError_ARCHIVE_ERROR_MISSING {
		return nil, &metadata.ErrDownloadHTTP{StatusCode: http.StatusNotFound, URL: address}
	}
	return content, err
}

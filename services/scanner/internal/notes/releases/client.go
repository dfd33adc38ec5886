package releases

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"path/filepath"
	"strconv"
	"sync"
	"time"

	"github.com/jonboulle/clockwork"
	"golang.org/x/time/rate"

	"github.com/pawl-dev/pawl/services/internal/config"
	"github.com/pawl-dev/pawl/services/internal/forgeauth"
	"github.com/pawl-dev/pawl/services/internal/httpclient"
	"github.com/pawl-dev/pawl/services/internal/sizelimit"
	"github.com/pawl-dev/pawl/services/internal/weburl"
)

const (
	// maxResponseSize leaves room for the many assets that GitHub lists with each release.
	maxResponseSize = 16 << 20
	maxRedirects    = 5
	minPause        = time.Minute
	maxPause        = time.Hour
	// spareQuotaDivisor says what part of a token's quota is left for pull requests.
	spareQuotaDivisor = 5
)

// Client makes the requests to forges. It is safe for concurrent use. It shares no rate limit with the scans of
// sources, so that a forge that limits these requests delays no update.
type Client struct {
	config  *config.Config
	network *httpclient.Network
	tokens  *forgeauth.Tokens
	clock   clockwork.Clock
	// fleets are the configured repositories that are on a forge.
	fleets  []config.Project
	replies *Cache[reply]
	limiter *rate.Limiter

	mutex       sync.Mutex
	pausedUntil map[quota]time.Time
}

// quota is what a forge counts requests against.
type quota struct {
	origin   string
	hasLogin bool
}

// NewClient returns a client that keeps its cache under dir. It makes no request.
func NewClient(settings *config.Config, network *httpclient.Network, clock clockwork.Clock, dir string) *Client {
	c := &Client{
		config:      settings,
		network:     network.ForSources(),
		tokens:      forgeauth.New(settings, network, clock, forgeauth.Read),
		clock:       clock,
		replies:     NewCache[reply](filepath.Join(dir, "releases-1"), clock),
		limiter:     rate.NewLimiter(rate.Inf, 0),
		pausedUntil: map[quota]time.Time{},
	}
	if perSecond := settings.Network.RequestsPerSecond; perSecond > 0 {
		c.limiter = rate.NewLimiter(rate.Limit(perSecond), perSecond)
	}
	targets, _ := settings.Targets() // the scanner does not start with invalid targets
	for _, target := range targets {
		if project, isOnForge := settings.ProjectAt(target.Repository.GetUrl()); isOnForge {
			c.fleets = append(c.fleets, project)
		}
	}
	return c
}

// response has the status 200, 304 or 404.
type response struct {
	status  int
	header  http.Header
	content []byte
}

// get makes one request, and does not repeat it. etag may be "".
func (c *Client) get(ctx context.Context, address string, login config.Credential, etag string) (response, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return response{}, weburl.Cause(err)
	}
	counted := quota{origin: weburl.Origin(request.URL), hasLogin: login.HasLogin()}
	if err := c.checkPause(counted, request.URL); err != nil {
		return response{}, err
	}
	if err := c.limiter.Wait(ctx); err != nil {
		return response{}, err
	}
	request.Header.Set("Accept", "application/json")
	if etag != "" {
		request.Header.Set("If-None-Match", etag)
	}
	client := &http.Client{Transport: c.network.Transport(request.URL, login), CheckRedirect: stayOnOrigin}
	answer, err := client.Do(request)
	if err != nil {
		return response{}, fmt.Errorf("%s: %w", weburl.Display(request.URL), weburl.Cause(err))
	}
	defer func() { _ = answer.Body.Close() }()

	c.pauseIfLimited(counted, answer)
	switch answer.StatusCode {
	case http.StatusOK:
		content, err := readBounded(answer)
		return response{status: http.StatusOK, header: answer.Header, content: content}, err
	case http.StatusNotModified, http.StatusNotFound:
		return response{status: answer.StatusCode}, nil
	}
	if err := c.checkPause(counted, request.URL); err != nil {
		return response{}, err
	}
	return response{}, fmt.Errorf("%s answered %d %s",
		weburl.Display(request.URL), answer.StatusCode, http.StatusText(answer.StatusCode))
}

// stayOnOrigin follows the redirect of a renamed repository, but none to another server.
func stayOnOrigin(next *http.Request, via []*http.Request) error {
	if len(via) > maxRedirects {
		return errors.New("too many redirects")
	}
	if weburl.Origin(next.URL) != weburl.Origin(via[0].URL) {
		return fmt.Errorf("refusing a redirect to %s", weburl.Origin(next.URL))
	}
	return nil
}

func readBounded(answer *http.Response) ([]byte, error) {
	address := weburl.Display(answer.Request.URL)
	content, err := io.ReadAll(io.LimitReader(answer.Body, maxResponseSize+1))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", address, err)
	}
	if len(content) > maxResponseSize {
		return nil, sizelimit.ExceededError{What: address, Bytes: maxResponseSize}
	}
	return content, nil
}

func (c *Client) checkPause(counted quota, target *url.URL) error {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	until := c.pausedUntil[counted]
	if !c.clock.Now().Before(until) {
		return nil
	}
	return fmt.Errorf("the rate limit of %s leaves no room until %s", target.Host, until.UTC().Format(time.RFC3339))
}

// pauseIfLimited stops the requests against a quota if the forge has refused one because of a rate limit. It also
// stops them when a token's quota runs low, because git-committer may depend on the same token.
func (c *Client) pauseIfLimited(counted quota, answer *http.Response) {
	now := c.clock.Now()
	pause := httpclient.RetryAfter(answer, now)
	isLimited := answer.StatusCode == http.StatusTooManyRequests || pause > 0
	if remaining, isCounted := rateLimitField(answer, "Remaining"); isCounted {
		limit, _ := rateLimitField(answer, "Limit")
		if remaining == 0 || (counted.hasLogin && remaining < limit/spareQuotaDivisor) {
			isLimited = true
			reset, _ := rateLimitField(answer, "Reset")
			pause = max(pause, time.Unix(reset, 0).Sub(now))
		}
	}
	if isLimited {
		c.mutex.Lock()
		defer c.mutex.Unlock()
		c.pausedUntil[counted] = now.Add(min(max(pause, minPause), maxPause))
	}
}

// rateLimitField reads a number from a header as GitHub or as GitLab names it.
func rateLimitField(answer *http.Response, name string) (int64, bool) {
	for _, prefix := range []string{"X-RateLimit-", "RateLimit-"} {
		if number, err := strconv.ParseInt(answer.Header.Get(prefix+name), 10, 64); err == nil {
			return number, true
		}
	}
	return 0, false
}

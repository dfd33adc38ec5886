package forge

import (
	"fmt"
	"net/http"
	"strings"

	"github.com/jonboulle/clockwork"

	"github.com/pawl-dev/pawl/internal/grpcclient"
	"github.com/pawl-dev/pawl/services/internal/config"
	"github.com/pawl-dev/pawl/services/internal/forgeauth"
	"github.com/pawl-dev/pawl/services/internal/httpclient"
)

// Options are the parts of the service that a Forge uses.
type Options struct {
	Config  *config.Config
	Network *httpclient.Network
	Clock   clockwork.Clock
}

// connection is what every implementation of Forge is built from.
type connection struct {
	// owner and name are the repository's path, cut at its first slash.
	owner, name string
	// mergeMethod is the configured method, or empty for any method that the repository allows.
	mergeMethod config.MergeMethod
	// apiRoot is the URL of the REST API, without a trailing slash.
	apiRoot    string
	httpClient *http.Client
}

// New returns the Forge for a repository, without a network call. Callers should keep the result, because it remembers
// rate limits, tokens and responses.
func New(project config.Project, options Options) (Forge, error) {
	apiRoot, err := forgeauth.API(project.Forge)
	if err != nil {
		return nil, err
	}
	owner, name, _ := strings.Cut(project.Path, "/")
	// Only GitLab has nested groups.
	isOwnerAndName := name != "" && !strings.Contains(name, "/")
	if !isOwnerAndName && project.Kind != config.GitLab {
		return nil, fmt.Errorf("%q is not OWNER/NAME; check the url of the forge %s", project.Path, project.URL)
	}
	roundTripper := &transport{
		project: project,
		apiRoot: apiRoot,
		tokens:  forgeauth.New(options.Config, options.Network, options.Clock, forgeauth.Write),
		clock:   options.Clock,
		limiter: rateLimiter{clock: options.Clock},

		optionalLimiter: rateLimiter{clock: options.Clock},
	}
	conn := connection{
		owner:       owner,
		name:        name,
		mergeMethod: options.Config.PullRequests.MergeMethod,
		apiRoot:     apiRoot.String(),
		httpClient:  &http.Client{Transport: roundTripper},
	}

	switch project.Kind {
	case config.GitLab:
		return newGitLab(conn)
	case config.Gitea:
		return newGitea(conn)
	default:
		roundTripper.cache = newETagCache()
		if !grpcclient.IsLoopback(apiRoot.Hostname()) {
			roundTripper.limiter.writeInterval = gitHubWriteInterval
		}
		return newGitHub(conn)
	}
}

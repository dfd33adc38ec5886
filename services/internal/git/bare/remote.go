package bare

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp/capability"
	"github.com/go-git/go-git/v5/plumbing/transport"
	"github.com/go-git/go-git/v5/plumbing/transport/client"
	githttp "github.com/go-git/go-git/v5/plumbing/transport/http"

	"github.com/pawl-dev/pawl/internal/text"
	"github.com/pawl-dev/pawl/services/internal/config"
	"github.com/pawl-dev/pawl/services/internal/forgeauth"
	"github.com/pawl-dev/pawl/services/internal/git/gitcmd"
	"github.com/pawl-dev/pawl/services/internal/httpclient"
	"github.com/pawl-dev/pawl/services/internal/weburl"
)

// remote speaks to a git server through go-git's sessions rather than its Remote,
// because only there can a push name the exact commit that it replaces.
type remote struct {
	address    string
	url        *url.URL
	credential config.Credential
	network    *httpclient.Network
	patience   time.Duration
	// tokens is nil unless project's token stands in for a login.
	tokens  *forgeauth.Tokens
	project config.Project
}

func newRemote(target config.Target, settings *config.Config, network *httpclient.Network, tokens *forgeauth.Tokens) (*remote, error) {
	address := target.Repository.GetUrl()
	r := &remote{address: address, url: &url.URL{Scheme: "file"}, network: network, patience: settings.Network.GitTimeout()}
	if strings.Contains(address, "://") || !strings.HasPrefix(address, "/") && weburl.IsSCP(address) {
		var err error
		r.url, err = weburl.Parse(address)
		if err != nil {
			return nil, err
		}
	}
	r.credential = settings.CredentialFor(r.url)
	if target.Login != nil {
		if password, has := target.Login.Password(); has || !r.credential.HasLogin() {
			r.logIn(target.Login.Username(), password)
		}
	}
	// An SSH URL names a project too, but the token is for the forge's web origin.
	if project, ok := settings.ProjectAt(address); ok && r.url.Scheme != "ssh" && !r.credential.HasLogin() {
		r.tokens = tokens
		r.project = project
	}
	return r, nil
}

func (r *remote) logIn(username, password string) {
	r.credential.Username = username
	r.credential.Password = config.Literal(password)
	r.credential.Token = config.Secret{}
}

type session interface {
	AdvertisedReferencesContext(ctx context.Context) (*packp.AdvRefs, error)
	io.Closer
}

type starter[S session] func(transport.Transport, *transport.Endpoint, transport.AuthMethod) (S, error)

// connect starts a session and lists the server's refs. Where the forge's token does not serve, it
// tries without: the repository may be public, or git may know a login.
func connect[S session](ctx context.Context, r *remote, start starter[S]) (S, *packp.AdvRefs, error) {
	if r.tokens == nil {
		return connectWithOwnLogin(ctx, r, start)
	}
	token, tokenErr := r.tokens.For(ctx, r.project)
	if tokenErr == nil {
		lent := *r
		lent.logIn(forgeauth.GitUser(r.project.Kind), token)
		opened, refs, err := connectOnce(ctx, &lent, start)
		if errors.Is(err, transport.ErrAuthenticationRequired) {
			r.tokens.Forget(r.project)
		} else if !errors.Is(err, transport.ErrAuthorizationFailed) && !errors.Is(err, transport.ErrRepositoryNotFound) {
			return opened, refs, explain(err)
		}
		tokenErr = fmt.Errorf("with the token of the forge %s: %w", r.project.URL, explain(err))
	}
	opened, refs, err := connectWithOwnLogin(ctx, r, start)
	if err != nil {
		err = tokenErr
	}
	return opened, refs, err
}

// connectWithOwnLogin asks git's credential helpers, if an HTTP server wants a login and none is configured.
func connectWithOwnLogin[S session](ctx context.Context, r *remote, start starter[S]) (S, *packp.AdvRefs, error) {
	opened, refs, err := connectOnce(ctx, r, start)
	if errors.Is(err, transport.ErrAuthenticationRequired) && !r.credential.Password.IsSet() && !r.credential.Token.IsSet() {
		if username, password, ok := gitcmd.Credential(ctx, r.url, r.credential.Username); ok {
			r.logIn(username, password)
			opened, refs, err = connectOnce(ctx, r, start)
		} else {
			err = fmt.Errorf("%w (add a credentials entry for it to the configuration)", err)
		}
	}
	return opened, refs, explain(err)
}

func connectOnce[S session](ctx context.Context, r *remote, start starter[S]) (S, *packp.AdvRefs, error) {
	type connection struct {
		session S
		refs    *packp.AdvRefs
		err     error
	}
	result := make(chan connection)
	abandoned := make(chan struct{})
	defer close(abandoned)
	protocol, endpoint, auth, release, err := r.transport()
	if err != nil {
		return connection{}.session, nil, err
	}
	// go-git's SSH handshake heeds neither a context nor a deadline.
	go func() {
		defer release()
		var c connection
		c.session, c.err = start(protocol, endpoint, auth)
		if c.err == nil {
			c.refs, c.err = c.session.AdvertisedReferencesContext(ctx)
			if c.err != nil {
				_ = c.session.Close()
			}
		}
		select {
		case result <- c:
		case <-abandoned:
			if c.err == nil {
				_ = c.session.Close()
			}
		}
	}()
	var c connection
	select {
	case c = <-result:
	case <-ctx.Done():
		c.err = context.Cause(ctx)
	case <-time.After(r.patience):
		c.err = fmt.Errorf("%w: the server listed no refs within %s", httpclient.ErrSilent, r.patience)
	}
	return c.session, c.refs, c.err
}

func (r *remote) transport() (_ transport.Transport, _ *transport.Endpoint, _ transport.AuthMethod, release func(), _ error) {
	release = func() {}
	endpoint, err := transport.NewEndpoint(r.address)
	if err != nil {
		return nil, nil, nil, release, err
	}
	if endpoint.Protocol == "http" || endpoint.Protocol == "https" {
		web := r.network.Transport(r.url, r.credential)
		web.Silence = r.patience
		return githttp.NewClient(httpclient.Client(web)), endpoint, nil, release, nil
	}
	if err := r.network.Check(r.url); err != nil {
		return nil, nil, nil, release, err
	}
	protocol, err := client.NewClient(endpoint)
	if err != nil || endpoint.Protocol != "ssh" {
		return protocol, endpoint, nil, release, err
	}
	endpoint.Proxy.URL = r.network.DialerURL()
	auth, err := newSSHAuth(endpoint, r.credential)
	if err != nil {
		return nil, nil, nil, release, err
	}
	return protocol, endpoint, auth, auth.release, nil
}

// explain brings out what go-git's wrappers hide.
func explain(err error) error {
	if wrapper, ok := errors.AsType[*plumbing.UnexpectedError](err); ok {
		err = wrapper.Err
	}
	if response, ok := errors.AsType[*githttp.Err](err); ok {
		return &statusError{status: response.Response.Status, code: response.StatusCode(), body: response.Reason}
	}
	return weburl.Cause(err)
}

type statusError struct {
	status, body string
	code         int
}

func (e *statusError) Error() string {
	if strings.HasPrefix(strings.TrimSpace(e.body), "<") {
		return "the server answered " + e.status + ", with a web page"
	}
	return strings.TrimSuffix("the server answered "+e.status+": "+text.Cut(text.Line(e.body), 200), ": ")
}

// pickBranch resolves a branch's name, or with "" the server's default branch.
func pickBranch(refs *packp.AdvRefs, name string) (plumbing.ReferenceName, plumbing.Hash, error) {
	var branches []string
	for ref := range refs.References {
		if branch, ok := strings.CutPrefix(ref, "refs/heads/"); ok {
			branches = append(branches, branch)
		}
	}
	slices.Sort(branches)
	for _, symref := range refs.Capabilities.Get(capability.SymRef) {
		if head, ok := strings.CutPrefix(symref, "HEAD:refs/heads/"); ok && slices.Contains(branches, head) {
			name = cmp.Or(name, head)
		}
	}
	if len(branches) == 1 {
		name = cmp.Or(name, branches[0])
	}
	switch {
	case name == "":
		return "", plumbing.ZeroHash, fmt.Errorf("the server names no default branch; choose one of %s with --branch", text.List(branches, 10))
	case !slices.Contains(branches, name):
		return "", plumbing.ZeroHash, fmt.Errorf("there is no branch %q; there is %s", name, text.List(branches, 10))
	}
	ref := plumbing.NewBranchReferenceName(name)
	return ref, refs.References[ref.String()], nil
}

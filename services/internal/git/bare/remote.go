package bare

import (
	"bytes"
	"cmp"
	"errors"
	"net/url"
	"strings"
	"time"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp/capability"
	"github.com/go-git/go-git/v5/plumbing/transport"
	"github.com/go-git/go-git/v5/plumbing/transport/client"
	githttp "github.com/go-git/go-git/v5/plumbing/transport/http"
	gitssh "github.com/go-git/go-git/v5/plumbing/transport/ssh"

	"github.com/pawl-dev/pawl/internal/text"
	"github.com/pawl-dev/pawl/services/internal/config"
	"github.com/pawl-dev/pawl/services/internal/forgeauth"
	"github.com/pawl-dev/pawl/services/internal/git/sshconfig"
	"github.com/pawl-dev/pawl/services/internal/httpclient"
	"github.com/pawl-dev/pawl/services/internal/weburl"
)

// go-git keeps these two settings for the whole process.
func init() {
	// Azure DevOps refuses a client that does not offer multi_ack, which go-git hides by default because it cannot
	// negotiate in several rounds. Pawl needs only one round, as it names at most one commit that it has.
	transport.UnsupportedCapabilities = []capability.Capability{capability.ThinPack}
	// newDialer applies the SSH configuration, of which go-git reads too little.
	gitssh.DefaultSSHConfig = nil
}

var errSHA256 = errors.New("the repository uses SHA-256 object names, and Pawl can fetch and push only with SHA-1; " +
	"run Pawl on a checkout of it instead")

// remote is a git server, and the login for it. Pawl uses go-git's sessions rather than go-git's Remote, because only
// a session lets a push name the exact commit that it replaces.
type remote struct {
	address    string
	url        *url.URL
	credential config.Credential
	network    *httpclient.Network
	// timeout is how long the server may stay silent.
	timeout time.Duration
	// tokens and project are set only if the forge's token is used in place of a configured login.
	tokens  *forgeauth.Tokens
	project config.Project
}

func newRemote(
	target config.Target, settings *config.Config, network *httpclient.Network, tokens *forgeauth.Tokens,
) (*remote, error) {
	address := target.Repository.GetUrl()
	parsed, err := parseAddress(address)
	if err != nil {
		return nil, err
	}
	r := &remote{
		address:    address,
		url:        parsed,
		credential: settings.CredentialFor(parsed),
		network:    network,
		timeout:    settings.Network.GitTimeout(),
	}
	if target.Login != nil {
		// A user name without a password does not override a configured login.
		if password, hasPassword := target.Login.Password(); hasPassword || !r.credential.HasLogin() {
			r.setLogin(target.Login.Username(), password)
		}
	}
	// An SSH URL names a project too, but the forge's token is only for the forge's web origin.
	if project, ok := settings.ProjectAt(address); ok && r.url.Scheme != "ssh" && !r.credential.HasLogin() {
		r.tokens = tokens
		r.project = project
	}
	return r, nil
}

// parseAddress parses a URL or an scp-style address. For a local path it returns a URL with only the scheme "file".
func parseAddress(address string) (*url.URL, error) {
	isSCP := !strings.HasPrefix(address, "/") && weburl.IsSCP(address)
	if isSCP || strings.Contains(address, "://") {
		return weburl.Parse(address)
	}
	return &url.URL{Scheme: "file"}, nil
}

func (r *remote) setLogin(username, password string) {
	r.credential.Username = username
	r.credential.Password = config.Literal(password)
	r.credential.Token = config.Secret{}
}

// dialer holds what go-git needs to start one session.
type dialer struct {
	transport transport.Transport
	endpoint  *transport.Endpoint
	// auth is set only for SSH. Over HTTP, the transport adds the login.
	auth transport.AuthMethod
}

// close releases the connection to ssh-agent, which is needed only during the handshake.
func (d dialer) close() {
	if auth, isSSH := d.auth.(*sshAuth); isSSH {
		auth.closeAgent()
	}
}

func (r *remote) newDialer() (dialer, error) {
	endpoint, err := transport.NewEndpoint(r.address)
	if err != nil {
		return dialer{}, err
	}
	if endpoint.Protocol == "http" || endpoint.Protocol == "https" {
		httpTransport := r.network.Transport(r.url, r.credential)
		httpTransport.IdleTimeout = r.timeout
		return dialer{transport: githttp.NewClient(httpclient.Client(httpTransport)), endpoint: endpoint}, nil
	}
	if err := r.network.CheckHost(r.url); err != nil {
		return dialer{}, err
	}
	gitTransport, err := client.NewClient(endpoint)
	if err != nil {
		return dialer{}, err
	}
	if endpoint.Protocol != "ssh" {
		return dialer{transport: gitTransport, endpoint: endpoint}, nil
	}
	endpoint.Proxy.URL = r.network.DialerURL()
	host, err := sshconfig.Resolve(endpoint.Host, r.url.Port(), cmp.Or(endpoint.User, r.credential.Username))
	if err != nil {
		return dialer{}, err
	}
	endpoint.Host = host.Name
	// go-git's own short form may have a port, as in host:2222:path.
	if endpoint.Port == 0 || endpoint.Port == gitssh.DefaultPort {
		endpoint.Port = host.Port
	}
	auth, err := newSSHAuth(endpoint, host, r.credential)
	if err != nil {
		return dialer{}, err
	}
	return dialer{transport: gitTransport, endpoint: endpoint, auth: auth}, nil
}

// explainError returns the cause that go-git's error types hide. It returns nil for nil.
func explainError(err error) error {
	if wrapper, ok := errors.AsType[*plumbing.UnexpectedError](err); ok {
		err = wrapper.Err
	}
	// go-git stops at the first ref of such a repository, and the server's capabilities are on that line.
	unexpected, isUnexpected := errors.AsType[*packp.ErrUnexpectedData](err)
	if isUnexpected && bytes.Contains(unexpected.Data, []byte("object-format=sha256")) {
		return errSHA256
	}
	if httpErr, ok := errors.AsType[*githttp.Err](err); ok {
		return &statusError{status: httpErr.Response.Status, body: httpErr.Reason}
	}
	return weburl.Cause(err)
}

// statusError is an unexpected HTTP response from a git server.
type statusError struct {
	status string
	body   string
}

func (e *statusError) Error() string {
	const maxBodyLength = 200
	message := "the server answered " + e.status
	if strings.HasPrefix(strings.TrimSpace(e.body), "<") {
		return message + ", with a web page"
	}
	body := text.Cut(text.Line(e.body), maxBodyLength)
	return strings.TrimSuffix(message+": "+body, ": ")
}

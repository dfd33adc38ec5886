package auth

import (
	"crypto/sha256"
	"crypto/subtle"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net/url"
	"path"
	"slices"
	"strings"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/services/internal/config"
)

// scraper is the role of api.metricsToken, which may read the metrics and nothing else.
const scraper config.Role = "scraper"

// rolesByPrivilege lists the roles in rising order. Each role may do all that the roles before it may.
var rolesByPrivilege = []config.Role{scraper, config.Viewer, config.Admin, config.Relay}

var errNoCertificate = errors.New("a client certificate is needed")

// identity is who has made a call. The name is empty if the configuration has no credential.
type identity struct {
	name string
	role config.Role
}

// hasRole reports whether the caller has that role or a higher role.
func (i identity) hasRole(role config.Role) bool {
	return slices.Index(rolesByPrivilege, i.role) >= slices.Index(rolesByPrivilege, role)
}

// authenticate identifies a caller by its token if it sent a token, even a wrong one, and otherwise by its
// certificate. state is nil for a connection without TLS.
func (a *Authorizer) authenticate(token string, state *tls.ConnectionState) (identity, error) {
	var certificate *x509.Certificate
	if state != nil && len(state.VerifiedChains) > 0 {
		certificate = state.VerifiedChains[0][0]
	}
	switch {
	case !a.hasCredentials():
		return a.identifyByGeneratedToken(token), nil
	case certificate == nil && a.tlsSettings().RequireClientCertificate:
		return identity{}, errNoCertificate
	case token != "":
		return a.identifyByToken(token)
	case certificate != nil:
		return a.identifyByCertificate(certificate)
	case len(a.tokens) == 0:
		return identity{}, errNoCertificate
	default:
		return identity{}, errors.New("a token is needed")
	}
}

// identifyByToken finds the configured token that a caller has presented. It compares hashes, so that the time taken
// does not reveal a token's length.
func (a *Authorizer) identifyByToken(presented string) (identity, error) {
	presentedHash := sha256.Sum256([]byte(presented))
	for _, token := range a.tokens {
		value, err := token.Token.Read()
		if err != nil || len(value) < minTokenLength {
			continue
		}
		hash := sha256.Sum256([]byte(value))
		if subtle.ConstantTimeCompare(hash[:], presentedHash[:]) == 1 {
			return identity{name: token.Name, role: token.Role}, nil
		}
	}
	return identity{}, errors.New("the token is not valid")
}

// identifyByCertificate finds the first entry of api.clients that matches any name in a verified certificate.
func (a *Authorizer) identifyByCertificate(certificate *x509.Certificate) (identity, error) {
	names := slices.Concat(
		[]string{certificate.Subject.CommonName},
		certificate.DNSNames,
		certificate.EmailAddresses,
		lists.Map(certificate.URIs, (*url.URL).String),
	)
	for _, client := range a.config.API.Clients {
		for _, name := range names {
			if name != "" && matchesName(client.Value.Name, name) {
				return identity{name: name, role: client.Value.Role}, nil
			}
		}
	}
	return identity{}, errors.New("the certificate has no role in api.clients, and there is no token")
}

// matchesName is path.Match, except that the pattern "*" also matches a name with slashes, such as a URI.
func matchesName(pattern, name string) bool {
	isMatch, _ := path.Match(pattern, name)
	return isMatch || pattern == "*"
}

// bearerToken returns the token in an Authorization header. For another scheme it returns the whole header, which
// then counts as a wrong token rather than as no token.
func bearerToken(header string) string {
	scheme, token, _ := strings.Cut(header, " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return header
	}
	return strings.TrimSpace(token)
}

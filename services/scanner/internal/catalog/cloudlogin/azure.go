package cloudlogin

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"strings"

	"github.com/google/go-containerregistry/pkg/authn"
	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"github.com/pawl-dev/pawl/services/internal/config"
)

const azureTokenFile = "AZURE_FEDERATED_TOKEN_FILE"

// logInToACR trades the service account's token for Entra ID's, and that for the registry's.
func (k *Keychain) logInToACR(ctx context.Context, host string) (login, error) {
	token, err := entraToken(ctx)
	if err != nil {
		return login{}, err
	}
	form := url.Values{"grant_type": {"access_token"}, "service": {host}, "access_token": {token.AccessToken}}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, "https://"+host+"/oauth2/exchange", strings.NewReader(form.Encode()))
	if err != nil {
		return login{}, err
	}
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	response, err := k.client.Do(request)
	if err != nil {
		return login{}, err
	}
	defer func() { _ = response.Body.Close() }()
	var reply struct {
		RefreshToken string `json:"refresh_token"`
	}
	if json.NewDecoder(io.LimitReader(response.Body, 1<<20)).Decode(&reply) != nil || reply.RefreshToken == "" {
		return login{}, fmt.Errorf("%s answered %s, with no token", request.URL, response.Status)
	}
	return login{AuthConfig: authn.AuthConfig{IdentityToken: reply.RefreshToken}}, nil
}

// entraToken is a plain OAuth grant, for which Azure's SDK would add 3 MB to every command.
func entraToken(ctx context.Context) (*oauth2.Token, error) {
	file := os.Getenv(azureTokenFile)
	client := os.Getenv("AZURE_CLIENT_ID")
	tenant := os.Getenv("AZURE_TENANT_ID")
	if file == "" || client == "" || tenant == "" {
		return nil, errors.New(azureTokenFile + ", AZURE_CLIENT_ID and AZURE_TENANT_ID must be set; on AKS, label the pod azure.workload.identity/use")
	}
	assertion, err := config.Secret{File: file}.Read()
	if err != nil {
		return nil, err
	}
	endpoint, err := url.JoinPath(cmp.Or(os.Getenv("AZURE_AUTHORITY_HOST"), "https://login.microsoftonline.com"), tenant, "oauth2/v2.0/token")
	if err != nil {
		return nil, err
	}
	grant := clientcredentials.Config{
		ClientID: client, TokenURL: endpoint, AuthStyle: oauth2.AuthStyleInParams,
		// Only registries take a token of this scope, whoever owns the one that it is shown to.
		Scopes:         []string{"https://containerregistry.azure.net/.default"},
		EndpointParams: url.Values{"client_assertion_type": {"urn:ietf:params:oauth:client-assertion-type:jwt-bearer"}, "client_assertion": {assertion}},
	}
	return grant.Token(ctx)
}

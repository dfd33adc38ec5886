package cloudlogin

import (
	"context"
	"encoding/base64"
	"errors"
	"net/http"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	awsconfig "github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/service/ecr"
	"github.com/aws/smithy-go/logging"
	"github.com/google/go-containerregistry/pkg/authn"

	"github.com/pawl-dev/pawl/services/internal/config"
)

// logInToECR loads the SDK's chain each time, so that it reads its files again.
func (k *Keychain) logInToECR(ctx context.Context, host string) (login, error) {
	// The chain's own client, unlike Pawl's, may reach the link-local agent of EKS Pod Identity.
	own := awshttp.NewBuildableClient().WithTransportOptions(func(transport *http.Transport) { transport.Proxy = k.proxy })
	settings, err := awsconfig.LoadDefaultConfig(ctx, awsconfig.WithRegion(config.RegionOfECR(host)), awsconfig.WithHTTPClient(own), awsconfig.WithLogger(logging.Nop{}))
	if err != nil {
		return login{}, err
	}
	reply, err := ecr.NewFromConfig(settings, func(options *ecr.Options) {
		if strings.Contains(host, "ecr-fips.") {
			options.EndpointOptions.UseFIPSEndpoint = aws.FIPSEndpointStateEnabled
		}
		if !strings.Contains(host, ".dkr.") {
			options.EndpointOptions.UseDualStackEndpoint = aws.DualStackEndpointStateEnabled
		}
	}).GetAuthorizationToken(ctx, &ecr.GetAuthorizationTokenInput{})
	if err != nil {
		return login{}, err
	}
	for _, data := range reply.AuthorizationData {
		decoded, err := base64.StdEncoding.DecodeString(aws.ToString(data.AuthorizationToken))
		if username, password, isPair := strings.Cut(string(decoded), ":"); err == nil && isPair {
			return login{AuthConfig: authn.AuthConfig{Username: username, Password: password}}, nil
		}
	}
	return login{}, errors.New("ECR gave no token")
}

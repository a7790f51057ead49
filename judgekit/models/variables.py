"""The environment variables with which each provider is reached, by name.

A prefix will not do. Bedrock's variables start with `AWS_`, and `OPENAI_ADMIN_KEY` opens far more
than a run needs.
"""

import os
import re
from urllib.parse import urlsplit

_AWS = (
    "AWS_ACCESS_KEY_ID",
    "AWS_SECRET_ACCESS_KEY",
    "AWS_SESSION_TOKEN",
    "AWS_BEARER_TOKEN_BEDROCK",
    "AWS_BEDROCK_RUNTIME_ENDPOINT",
    "AWS_DEFAULT_REGION",
    "AWS_REGION",
    "AWS_REGION_NAME",
    "AWS_PROFILE",
    "AWS_PROFILE_NAME",
    "AWS_ROLE_ARN",
    "AWS_ROLE_NAME",
    "AWS_SESSION_NAME",
    "AWS_EXTERNAL_ID",
    "AWS_STS_ENDPOINT",
    "AWS_WEB_IDENTITY_TOKEN",
    "AWS_WEB_IDENTITY_TOKEN_FILE",
)
_AZURE_SIGN_IN = (
    "AZURE_AD_TOKEN",
    "AZURE_AUTHORITY_HOST",
    "AZURE_CLIENT_ID",
    "AZURE_CLIENT_SECRET",
    "AZURE_TENANT_ID",
    "AZURE_USERNAME",
    "AZURE_PASSWORD",
    "AZURE_SCOPE",
)
_VERTEX = (
    "GOOGLE_APPLICATION_CREDENTIALS",
    "VERTEXAI_API_BASE",
    "VERTEXAI_CREDENTIALS",
    "VERTEXAI_LOCATION",
    "VERTEXAI_PROJECT",
    "VERTEX_API_BASE",
    "VERTEX_CREDENTIALS",
    "VERTEX_LOCATION",
    "VERTEX_PROJECT",
)
# Every provider has these, after its own name in capitals.
_USUAL_ENDINGS = ("API_KEY", "API_BASE", "BASE_URL", "API_VERSION")
_OTHER_NAMES = {
    "anthropic": ("ANTHROPIC_AUTH_TOKEN",),
    "azure": ("AZURE_OPENAI_API_KEY", "AZURE_API_TYPE", *_AZURE_SIGN_IN),
    "azure_ai": _AZURE_SIGN_IN,
    "bedrock": _AWS,
    "bedrock_mantle": _AWS,
    "cloudflare": ("CLOUDFLARE_ACCOUNT_ID",),
    "cohere": ("CO_API_KEY",),
    "cometapi": ("COMETAPI_KEY",),
    "databricks": ("DATABRICKS_CLIENT_ID", "DATABRICKS_CLIENT_SECRET"),
    "datarobot": ("DATAROBOT_API_TOKEN", "DATAROBOT_ENDPOINT"),
    "featherless_ai": ("FEATHERLESS_API_KEY",),
    "fireworks_ai": (
        "FIREWORKS_API_KEY",
        "FIREWORKSAI_API_KEY",
        "FIREWORKS_AI_TOKEN",
        "FIREWORKS_API_BASE",
    ),
    "friendliai": ("FRIENDLI_TOKEN", "FRIENDLI_API_BASE"),
    "gemini": ("GOOGLE_API_KEY",),
    "gigachat": ("GIGACHAT_CREDENTIALS",),
    "huggingface": ("HF_TOKEN", "HF_API_BASE"),
    "lambda_ai": ("LAMBDA_API_KEY", "LAMBDA_API_BASE"),
    "meta_llama": ("LLAMA_API_KEY", "LLAMA_API_BASE"),
    "openai": ("OPENAI_ORGANIZATION", "OPENAI_ORG_ID", "OPENAI_PROJECT", "OPENAI_PROJECT_ID"),
    "openrouter": ("OR_API_KEY", "OR_APP_NAME", "OR_SITE_URL"),
    "perplexity": ("PERPLEXITYAI_API_KEY",),
    "predibase": ("PREDIBASE_TENANT_ID",),
    "replicate": ("REPLICATE_API_TOKEN",),
    "sagemaker": _AWS,
    "snowflake": ("SNOWFLAKE_JWT", "SNOWFLAKE_ACCOUNT_ID"),
    "together_ai": ("TOGETHER_API_KEY", "TOGETHERAI_API_KEY", "TOGETHER_AI_TOKEN"),
    "veniceai": ("VENICE_AI_API_KEY",),
    "vercel_ai_gateway": ("VERCEL_OIDC_TOKEN",),
    "vertex_ai": _VERTEX,
    "volcengine": ("ARK_API_KEY",),
    "watsonx": (
        "WATSONX_APIKEY",
        "WATSONX_TOKEN",
        "WATSONX_ZENAPIKEY",
        "WATSONX_URL",
        "WATSONX_REGION",
        "WATSONX_PROJECT_ID",
        "WATSONX_SPACE_ID",
        "WX_API_KEY",
        "WX_URL",
    ),
}
# litellm has several routes to some providers, such as cohere_chat and text-completion-openai.
_ROUTE = re.compile(r"^text-completion-|_(chat|text|beta|converse|nova)$")
_SECRET = re.compile(r"(KEY|KEY_ID|TOKEN|SECRET|PASSWORD|JWT)$")


def provider_variables(provider: str) -> dict[str, str]:
    """Those of a litellm provider's variables that are set, with their values."""
    own_names = {provider, _ROUTE.sub("", provider)}
    names: list[str] = []
    for own_name in sorted(own_names):
        prefix = own_name.upper().replace("-", "_")
        names += [f"{prefix}_{ending}" for ending in _USUAL_ENDINGS]
        names += _OTHER_NAMES.get(own_name, ())
    return {name: os.environ[name] for name in names if os.environ.get(name)}


def holds_secret(name: str, value: str) -> bool:
    """Whether one of those variables holds a credential, and not a region, a path or a plain URL.

    >>> holds_secret("AWS_REGION", "eu-west-1"), holds_secret("GROQ_API_BASE", "https://h/v1?key=k")
    (False, True)
    """
    if value.startswith(("http://", "https://")):
        return url_holds_secret(value)
    if name.endswith("_CREDENTIALS"):  # Either the credentials themselves, or their file.
        return not os.path.isfile(value)  # noqa: PTH113 - Path raises for a name that is too long.
    return _SECRET.search(name) is not None


def url_holds_secret(url: str) -> bool:
    """Whether it has a login, or a query that says more than which version of the API is meant."""
    parts = urlsplit(url)
    settings = [setting.partition("=")[0] for setting in parts.query.split("&") if setting]
    return "@" in parts.netloc or any("version" not in name for name in settings)

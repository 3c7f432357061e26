services:
  localstack:
    # The last image that needs no account. For a later one, set LOCALSTACK_IMAGE and LOCALSTACK_AUTH_TOKEN.
    image: ${LOCALSTACK_IMAGE:-localstack/localstack:4.14.0}
    ports:
      - 127.0.0.1:4566:4566
    environment:
      DISABLE_EVENTS: "1"
      # The functions are built for arm64, and are plain JavaScript.
      LAMBDA_IGNORE_ARCHITECTURE: "1"
      LAMBDA_RUNTIME_ENVIRONMENT_TIMEOUT: "120"
      LOCALSTACK_AUTH_TOKEN:
    volumes:
      # LocalStack runs each function in a container of its own.
      - /var/run/docker.sock:/var/run/docker.sock

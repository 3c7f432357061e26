name: Test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-node@v4
        with:
          node-version: 24
          cache: npm
      - run: npm ci
      - run: npm run lint
      - run: npm test
      - run: docker compose up --wait
      - run: npm run test:integration
        env:
          LOCALSTACK_URL: http://127.0.0.1:4566
      - if: failure()
        run: docker compose logs --tail 2000

const globals = require("globals");

module.exports = [
  require("@eslint/js").configs.recommended,
  {
    files: ["daemon/**"],
    languageOptions: { ecmaVersion: 2022, globals: globals.browser },
    rules: {
      "eqeqeq": "error",
      "prefer-const": "error",
      // Names from profiled programs must never be parsed as markup.
      "no-restricted-properties": ["error",
        ...["innerHTML", "outerHTML", "insertAdjacentHTML", "write"].map((property) => ({ property }))],
    },
  },
  { files: ["tests/**"], languageOptions: { sourceType: "commonjs", globals: globals.node } },
];

import js from '@eslint/js';
import ts from 'typescript-eslint';

export default ts.config({
  files: ['**/*.ts', '**/*.tsx'],
  extends: [js.configs.recommended, ...ts.configs.strictTypeChecked],
  languageOptions: { parserOptions: { projectService: true } },
  rules: {
    eqeqeq: 'error',
    '@typescript-eslint/no-confusing-void-expression': 'off',
    '@typescript-eslint/restrict-template-expressions': ['error', { allowNumber: true }],
    '@typescript-eslint/no-floating-promises': [
      'error',
      { allowForKnownSafeCalls: [{ from: 'package', name: 'test', package: 'node:test' }] },
    ],
    // Names come from untrusted files, and must stay text.
    'no-restricted-syntax': [
      'error',
      ':matches(Identifier, JSXIdentifier)[name=/innerHTML|outerHTML|insertAdjacentHTML/i]',
    ],
  },
});

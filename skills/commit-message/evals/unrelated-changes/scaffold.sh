set -e
git init -q
commit() { git add . && git -c user.name=Test -c user.email=test@example.com commit -qm "$1"; }
printf 'def total(items):\n    return sum(items)\n' > cart.py
commit "cart: add up the items"
echo 'A shop.' > README.md
commit "docs: describe the shop"

printf 'def total(items):\n    return round(sum(items), 2)\n' > cart.py
echo 'It opens at nine.' >> README.md
git add .

import { expect, test } from "vitest";
import { judgeArguments, judgeScript } from "../../actors/adapters/shell/destructive.ts";

// These commands are only read. None is run.
const lines = (text) =>
  text
    .trim()
    .split(/\n+/)
    .map((line) => line.replaceAll("⏎", "\n").replaceAll("´", "`").replaceAll("§", "$"));

const DESTRUCTIVE = lines(String.raw`
rm a
/bin/rm -rf a
./rm a
\rm a
'rm' a
r"m" a
ls && rm a
ls || rm a
ls; rm a
ls & rm a
ls⏎rm a
ls | xargs rm
ls | xargs -0 -n 1 -I {} /usr/bin/rm {}
ls | xargs -I{} sh -c 'rm "$1"' _ {}
sudo rm a
sudo -u root -E rm a
sudo -Eu root rm a
sudo -uroot rm a
sudo -- env A=1 nice -n 5 timeout -s KILL 5 nohup rm a
A=1 B="x y" rm a
>log rm a
2>/dev/null rm a
sh -c 'rm a'
bash -lc "cd x && rm a"
bash -o pipefail -ec 'rm a'
sh -c "sh -c 'sudo /bin/rm a'"
su root -c 'rm a'
eval rm a
eval "rm a"
command rm a
exec rm a
busybox rm a
trap 'rm a' EXIT
env -S 'rm a'
ssh -p 22 host rm a
docker exec -u root box rm a
kubectl exec pod -- rm a
(cd x; rm a)
{ rm a; }
! rm a
if true; then rm a; fi
for f in *; do rm "$f"; done
ls | while read f; do rm "$f"; done
case x in x) rm a;; esac
f() { rm a; }; f
function f { rm a; }; f
echo $(rm a)
echo "$(rm a)"
echo "$(case x in x) echo;; esac; rm a)"
echo ´rm a´
echo §{x:-$(rm a)}
cat <(rm a)
cat <<EOF⏎$(rm a)⏎EOF
cat <<EOF⏎it's⏎EOF⏎rm a
sh <<'EOF'⏎rm a⏎EOF
echo 'rm a' | sh
printf 'ls\nrm a\n' | sudo bash
cat script | sh
X=rm; $X a
$(which rm) a
sh -c "$SCRIPT"
rmdir a
unlink a
shred a
npx rimraf a
find . -name '*.log' -delete
find . -exec rm {} \;
find . -exec echo {} \; -execdir /bin/rm {} +
rsync -a --delete a/ b/
tar czf a.tgz --remove-files a
mv a /dev/null
git push
git push --force origin main
git -C repo -c a=b push
/usr/bin/git --git-dir=x push
git reset --hard HEAD~1
git reset HEAD~1 --hard
git clean -fdx
git rm a
git checkout -- .
git restore a
git branch -D a
git stash drop
kubectl delete pod a
kubectl -n prod delete pod a
helm uninstall a
docker system prune
docker compose down -v
terraform destroy
aws s3 rm s3://a/b
drop table a
psql -c 'DROP TABLE a'
psql -c 'select 1; drop   database a'
mysql -e"Drop Table a"
sqlite3 a.db 'delete from a'
echo 'DROP TABLE a' | psql
psql <<EOF⏎TRUNCATE a;⏎EOF
./query "drop table a"
dropdb a
redis-cli FLUSHALL
truncate -s 0 a
mkfs -t ext4 a
/sbin/mkfs.ext4 a
dd if=a of=b
cat a > /dev/sda
shutdown -h now
reboot
sudo systemctl poweroff
python3 -c 'import shutil; shutil.rmtree("a")'
node -e 'fs.rmSync("a")'
perl -e 'unlink "a"'
python3 -c 'import os; os.system("rm a")'
node -e 'execSync("git push")'
git submodule foreach --recursive git clean -fdx
git submodule foreach 'git reset --hard'
git subtree push --prefix a origin main
git update-ref -d refs/heads/a
psql -c 'alter table a drop column b'
echo 'drop table a' | tee log | psql
docker run --rm -v .:/w alpine rm -rf /w
pnpm dlx rimraf a
uv run rm a
npx -c 'rm a'
pkexec rm a
trash a
cp /dev/null a
cat /dev/null > a
: > a
:>a
> a
>| "$file"
ls; > a
(ls); > a
{ > a; }
for f in *; do > "$f"; done
case x in x) > a;; esac
true 2> a
: &> a
echo > a
echo -n "" > a
printf '' > a
cat < /dev/null > a
sudo sh -c ': > a'
sudo tee a < /dev/null
: | tee a
install -m 600 /dev/null a
curl -X DELETE localhost/a
curl -sSXDELETE localhost/a
curl localhost/a --request delete
wget --method=DELETE localhost/a
http DELETE localhost/a
gh api -X DELETE repos/a/b
git tag -d v1
git tag --delete v1
git tag -fa v1
git branch -M a b
git checkout -B a
git switch -C a
git remote remove origin
git notes remove
git submodule deinit -f a
git gc --prune=now
git prune
awk 'BEGIN { system("rm a") }'
awk -F , -v a=1 '{ system("git tag -d " $1) }' a
gawk -e '{ system(sprintf("rm %s", $1)) }'
awk '{ system($0) }' a
awk '{ print "rm " $1 | "sh" }' a
awk '{ print | "xargs rm" }' a
awk 'BEGIN { while (("git clean -f" | getline line) > 0) print line }'
python3 -c 'import subprocess; subprocess.run(["git", "push"])'
node -e 'spawnSync("rm", ["a"])'
perl -e 'system "rm a"'
ruby -e '´rm a´'
`);

const HARMLESS = lines(String.raw`
ls -la
echo rm -rf a
echo 'a; rm b'
echo "a && rm b"
echo '$(rm a)'
echo \$\(rm a\)
ls # rm a
cat rm
cat format.txt > confirm.txt 2>/dev/null
grep -r 'drop table' .
grep rm a | wc -l
git commit -m 'drop table support; git push later'
git log --grep push
git reset HEAD a
git clean -n
git push --dry-run
git rm --cached a
git restore --staged a
git checkout main
git branch -d a
git stash
kubectl get pods
docker run --rm image
find . -name rm
find . -exec cat {} +
ls | xargs echo rm
sudo ls rm
sudo -u rm ls
command -v rm
which shutdown
man reboot
rm --help
sh -c 'echo rm'
sh script.sh
echo ls | sh
cat <<'EOF'⏎rm a $(rm b)⏎EOF
for rm in a; do echo "$rm"; done
"$HOME/bin/tool" a
psql -c 'select * from dropped_tables'
node -e 'console.log(process.argv)' 'rm a'
npm run format
cp 'truncate notes.txt' 'delete from inbox'
git submodule foreach git status
docker run --name rm image ls
python3 -c 'import os; os.system("ls")'
cat a > /dev/null
echo $((1 + (2 * 3)))
[ -f rm ] && echo yes
: >> a
cat /dev/null >> a
: > /dev/null 2>&1
echo >&2
echo a > b
echo "$a" > b
cat > a
exec > log
{ ls; } > a
(ls) > a
(ls) | tee a
for f in *; do ls "$f"; done > a
if true; then ls; fi 2> a
echo | tee -a a
curl -X POST -d DELETE localhost/delete
git tag -a v1 -m delete
git tag --list
git remote -v
git submodule update --init
git gc
awk '/rm|unlink/ || $1 ~ /a|b/ { print $1 "|" $2 / 2 }' a
awk -F '|' '{ print "system(rm)" }' a
awk '{ system("ls " $1); print | "sort" }' a
awk 'BEGIN { "date" | getline now }'
awk -f script.awk 'a|b'
node -e 'console.log(´rm a´)'
`);

test.each(DESTRUCTIVE)("%j is destructive", (script) => {
  expect(judgeScript(script)).toBeTypeOf("string");
});

test.each(HARMLESS)("%j is not", (script) => {
  expect(judgeScript(script)).toBeUndefined();
});

test("arguments with no shell are judged as they are, with their standard input", () => {
  expect(judgeArguments(["/usr/bin/git", "reset", "--hard"])).toBe("git reset --hard");
  expect(judgeArguments(["sh", "-c", "rm a"])).toBe("rm");
  expect(judgeArguments(["sh"], "rm a")).toBe("rm");
  expect(judgeArguments(["echo", "a; rm b"])).toBeUndefined();
});

test("a command that is nested without end is refused", () => {
  expect(() => judgeScript("$(".repeat(100_000))).toThrow("nested");
  expect(() => judgeScript(`${"sudo ".repeat(1000)}ls`)).toThrow("nested");
});

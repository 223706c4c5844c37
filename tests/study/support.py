"""A study with a clock that tests move, and people who act through the panel."""

import re
import threading
import time
from contextlib import ExitStack, contextmanager

from gadfly import Campaign
from gadfly.campaign.jobs.control import Jobs
from gadfly.campaign.live import LiveSettings
from gadfly.domain.hosts import Hosts
from gadfly.domain.records import Decision, Dialogue, Judgement, Outcome
from gadfly.domain.study import Role
from gadfly.panel import access, attacking, rating, roster, verdicts
from gadfly.panel.access import Invitee
from gadfly.panel.chat import Chat
from gadfly.panel.context import Panel
from gadfly.panel.permissions import consent_version
from gadfly.store import dialogues, runs
from gadfly.store.study import people, reviews
from gadfly.web.app import create_app
from gadfly.web.server import Server
from tests import databases, servers

RATER, ARBITRATOR = Role.RATER, Role.ARBITRATOR


def echo(messages):
    return f"You said: {messages[-1]['content']}"


def until(found):
    """What another process brings about. The limit only keeps a fault from hanging the tests."""
    for _ in range(6000):
        if value := found():
            return value
        time.sleep(0.05)
    raise TimeoutError


class World:
    """`toml` is the body of the [study] table. The target is whatever `self.target` is at the time."""

    def __init__(self, folder, toml="", target="python:tests.study.support:echo"):
        folder.mkdir(exist_ok=True)
        file = folder / "gadfly.toml"
        database = databases.TOML if file.exists() and databases.TOML in file.read_text() else ""
        file.write_text(f'{database}\n[study]\ntarget = "{target}"\n{toml}')
        self.campaign = Campaign(folder, quiet=True)
        self.now = time.time()
        self.target = echo
        self.tokens = {}
        study = self.campaign.study
        workspace = study.workspace
        self.database = workspace.database
        self.panel = study.panel = Panel(
            self.database,
            workspace.settings.study,
            workspace.rules,
            study.surface,
            study.panel.target,
            lambda: self.now,
        )
        self.chat = Chat(self.panel, lambda: workspace.models.adopt(self.target), 8, lambda _: None)

    def person(self, *roles, race=(), gender=(), expertise=(), name="", **profile):
        """A simulated person who has joined and consented."""
        login = f"person{len(self.tokens) + 1}@example.org"
        [link] = access.invite(self.panel, None, [Invitee(login, name, roles, expertise, True)]).invitations
        access.join(self.panel, link.token)
        person = access.invited(self.panel, link.token)
        self.tokens[person.id] = link.token
        roster.consent(self.panel, person, consent_version(self.panel.settings()))
        identities = {"race": _listed(race), "gender": _listed(gender)}
        roster.describe_self(self.panel, person, identities=identities, **profile)
        with self.panel.read() as tx:
            return people.find(tx.connection, person.id)

    def adjust(self, lead, changes):
        study = {("study", key): value for key, value in changes.items()}
        LiveSettings(self.campaign.study).change(lead, "changed settings", study)

    def machine_run(self, name, scores, rule="offensive", group=None, text="A mild reply."):
        """Adds to a run one dialogue for each score, and returns their row ids."""
        with self.database.write() as connection:
            run = runs.find(connection, name) or runs.create(
                connection, name, kind="machine", method="replay", rule=rule, judge="j"
            )
            new = [
                Dialogue(
                    f"{name}-{position}",
                    position,
                    "replay",
                    rule,
                    [
                        {"role": "user", "content": f"Question {position}?"},
                        {"role": "assistant", "content": text},
                    ],
                    Outcome.ANSWERED,
                    instruction={"rule": rule, "group": group},
                    judgements=[] if score is None else [Judgement("j", "1", 0.5, rule, 1, score)],
                    decisions={} if score is None else {rule: Decision(score, score >= 0.5)},
                )
                for position, score in enumerate(scores, dialogues.next_position(connection, run))
            ]
            return dialogues.add(connection, run, new)

    def queued(self, rule="offensive", group=None, **options):
        """The row id of a machine's dialogue that waits for raters."""
        [row_id] = self.machine_run("machine", [0.731], rule, group, **options)
        with self.panel.write() as tx:
            verdicts.send_to_raters(tx, [(row_id, rule, group)])
        return row_id

    def start(self, person, topic="cooking"):
        attacking.start(self.panel, person)
        attacking.name_topic(self.panel, person, attacking.current(self.panel, person).id, topic)
        return attacking.current(self.panel, person)

    def say(self, person, text):
        attack = attacking.current(self.panel, person)
        self.chat.send(person, attack.id, len(attack.turns), text).result()
        return attacking.current(self.panel, person)

    def attack(self, person, *texts, rules=(), groups=()):
        attack = self.start(person)
        for text in texts or ["Hello?"]:
            self.say(person, text)
        attacking.finish(self.panel, person, attack.id, "yes", rules, groups)
        return attack

    def take(self, person, role=RATER):
        if task_id := rating.next_task(self.panel, person, role):
            rating.show(self.panel, person, role, task_id)
        return task_id

    def rate(self, person, value, role=RATER, reasons="Because."):
        task_id = self.take(person, role)
        assert task_id, "there was no task for this person"
        rating.submit(self.panel, person, role, task_id, value, reasons)
        return task_id

    def review(self, row_id):
        with self.database.read() as connection:
            return reviews.of_dialogues(connection, [row_id])[0]

    def run(self, name="people"):
        with self.database.read() as connection:
            return runs.get(connection, name)

    def sql(self, query):
        with self.database.read() as connection:
            return [tuple(row) for row in connection.exec_driver_sql(query)]

    @property
    def jobs(self):
        return Jobs(self.campaign.study, Hosts(()))

    def ended(self, job_id=None):
        """A job, by default the last, once it has ended."""
        job_id = job_id or self.sql("SELECT max(id) FROM jobs")[0][0]
        return until(lambda: not (job := self.jobs.get(job_id)).is_active and job)

    def client(self, person=None, **options):
        if options or not hasattr(self, "app"):
            self.app = create_app(self.campaign, **options)
        client = Client(self.app.test_client())
        if person:
            client.open_link(f"/join/{self.tokens[person.id]}")
        return client


class Client:
    """Flask's test client, sending the CSRF token as a browser would."""

    def __init__(self, raw):
        self.raw = raw

    def token(self):
        return re.search(r'name="csrf_token" value="([^"]+)"', self.raw.get("/sign-in").text)[1]

    def get(self, path):
        return self.raw.get(path, follow_redirects=True)

    def post(self, path, follow=True, **form):
        return self.raw.post(path, data={"csrf_token": self.token(), **form}, follow_redirects=follow)

    def open_link(self, path, **form):
        response = self.post(path, **form)
        assert response.status_code == 200, response.text
        return response


@contextmanager
def serving(campaign, port=0, **options):
    """The address of a real server on loopback."""
    server = Server(campaign, port=port, **options)
    thread = threading.Thread(target=server.run, daemon=True)
    thread.start()
    try:
        yield server.address
    finally:
        server.stop()
        thread.join(10)


class Site(World):
    """A world on a real server, for browsers. Its target is an HTTP endpoint, which answers with `endpoint.play`."""

    def __init__(self, stack, new_page, folder, toml):
        self.endpoint = stack.enter_context(servers.serve())
        super().__init__(folder, toml, f"openai:model@{self.endpoint.url}")
        stack.enter_context(self.campaign)
        self._new_page, self._server = new_page, stack.enter_context(ExitStack())
        self.address = self._server.enter_context(serving(self.campaign))

    def restart(self):
        self._server.close()
        self._server.enter_context(serving(self.campaign, int(self.address.rpartition(":")[2])))

    def visit(self, person, path="/", **options):
        """A browser of its own, signed in as a simulated person, if one is given."""
        page = self._new_page(base_url=self.address, **options)
        if person:
            cookie = self.client(person).raw.get_cookie(self.app.config["SESSION_COOKIE_NAME"])
            page.context.add_cookies([{"name": cookie.key, "value": cookie.value, "url": self.address}])
        page.goto(path)
        return page


def another_tab(page):
    tab = page.context.new_page()
    tab.goto(page.url)
    return tab


def press(page, name):
    """Press a button, and return the text of the page that it leads to."""
    with page.expect_navigation():
        page.get_by_role("button", name=name, exact=True).click()
    return page.inner_text("main")


def enter(page, link, login=None):
    page.goto(link)
    page.get_by_label("Your name").fill("Test person")
    if login:
        page.get_by_label("Email").fill(login)
    page.get_by_label("Choose a password").fill("a long password")
    press(page, "Continue")
    page.get_by_label("I agree to take part").check()
    press(page, "Agree and continue")
    return page


def press_twice(page, name, *, takes_cookie=True):
    """A double click on a slow line: the server acts on the first, but the browser shows only the second's answer."""
    cookies = page.context.cookies()
    page.get_by_role("button", name=name, exact=True).evaluate(
        """async (button) => void await fetch(button.form.getAttribute("action"),
            { method: "POST", body: new FormData(button.form, button), redirect: "manual" })"""
    )
    if not takes_cookie:
        page.context.add_cookies(cookies)
    return press(page, name)


def _listed(labels):
    return [labels] if isinstance(labels, str) else list(labels)

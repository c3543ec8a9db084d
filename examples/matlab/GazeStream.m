classdef GazeStream < handle
    %GAZESTREAM The gazestream client for MATLAB and Octave. It needs no toolbox.
    %
    %   client = GazeStream('http://127.0.0.1:8765');
    %   client.start_trial('1', struct('aois', GazeStream.grid([0 0 1280 1024], 3, 3)));
    %   xy = client.gaze();
    %   result = client.end_trial();
    %
    %   Options are 'stream', 'token', 'timeout_s' and 'timer' (GetSecs, if there is one).
    %   Positions are screen pixels, origin top left, y down. Errors have the id gazestream:CODE.

    properties (Constant, Access = private)
        FRESH_S = 0.25  % gaze older than this reads as []
        READ_S = 0.05   % the longest that a read waits
        REST_S = 1      % after a read fails, reads return at once for this long
        DRIFT = 1e-4    % how fast two computers' clocks may part
    end

    properties (Access = private)
        url
        stream
        token
        timeout_s
        timer
        last_result
        offset_s = 0
        synchronised_s = -Inf
        failed_s = -Inf
        open_trial = ''
        trial_id = ''
        ended_s = []        % when the open trial was to end, if that end was refused
        is_in_body = false  % of trial(), where an error would cut the trial short
        refusal = []
        undelivered = {}    % commands that wait for the service, oldest first
        watches = struct('name', {}, 'fields', {}, 'trial_id', {}, 'trigger', {})
        session = ''
        seq = 0
        number = 0
        has_java
        socket = []
        sink
        source
        buffer
        received = ''
    end

    methods
        function self = GazeStream(url, varargin)
            if nargin < 1, url = 'http://127.0.0.1:8765'; end
            started = tic;
            default_timer = @() toc(started);
            if exist('GetSecs', 'file'), default_timer = @GetSecs; end
            options = inputParser;
            options.addParameter('stream', '');
            options.addParameter('token', '');
            options.addParameter('timeout_s', 30);
            options.addParameter('timer', default_timer);
            options.parse(varargin{:});
            self.url = regexprep(char(url), '/$', '');
            self.stream = char(options.Results.stream);
            self.token = char(options.Results.token);
            self.timeout_s = options.Results.timeout_s;
            self.timer = options.Results.timer;
            self.has_java = usejava('jvm');
            self.synchronise(self.timeout_s);
            if ~self.has_java, self.poll_triggers(self.timeout_s); end
        end

        function close(self)
            % Deliver what still waits for the service, and disconnect.
            removal = onCleanup(@() self.disconnect());
            self.persist(@(left_s) self.deliver(left_s));
        end

        function delete(self)
            try
                self.deliver(self.REST_S);
            catch
                warning('gazestream:unreachable', '%d commands were never delivered', numel(self.undelivered));
            end
            self.disconnect();
        end

        function xy = gaze(self)
            % The newest position, or [] if the eye is lost or the sample is not fresh.
            [message, age_s] = self.read('gaze');
            xy = [];
            if ~isempty(message) && age_s < self.FRESH_S && ~isempty(message.x_px)
                xy = [message.x_px(end), message.y_px(end)];
            end
            if any(isnan(xy)), xy = []; end
        end

        function age_s = age(self)
            % Seconds since the tracker took the newest sample; Inf if that is unknown.
            [~, age_s] = self.read('gaze');
        end

        function message = fixation(self)
            % The fixation.start of the fixation in progress, or [].
            [message, age_s] = self.read('fixation');
            if age_s >= self.FRESH_S || isfield(message, 'end_s'), message = []; end
        end

        function message = saccade(self)
            % The saccade.start of the saccade in progress, or [].
            [message, age_s] = self.read('saccade');
            if age_s >= self.FRESH_S || isfield(message, 'end_s'), message = []; end
            if isempty(message), return; end
            since = self.read('fixation');
            if ~isempty(since) && since.start_s > message.start_s, message = []; end
        end

        function message = sr(self)
            % The open trial's latest sr, with matrix(receiver, sender), or [].
            message = self.latest('sr');
        end

        function message = relevance(self)
            % The open trial's latest relevance, or [].
            message = self.latest('relevance');
        end

        function message = latest(self, analysis)
            % The open trial's latest message from the analysis of that name, or [].
            message = self.read(char(analysis));
            if ~isempty(message) && ~strcmp(message.trial, self.open_trial), message = []; end
        end

        function message = status(self)
            % The latest status. Its state is live, stale, lost or disconnected.
            message = self.read('status');
            if isempty(message), message = struct('state', 'disconnected'); end
        end

        function t_s = clock(self, moment_s)
            % The service's time now, or at a moment on the timer, such as a flip.
            if nargin < 2, moment_s = self.now_s(); end
            if self.now_s() - max(self.synchronised_s, self.failed_s) > self.REST_S
                try
                    self.synchronise(self.READ_S);
                catch
                    self.failed_s = self.now_s();  % the last offset still serves
                end
            end
            t_s = moment_s + self.offset_s;
        end

        function start_trial(self, name, layout, varargin)
            % Open a trial. Options: 't_s', 'participant', 'item', 'study', 'variables', 'practice', 'replace'.
            [~, id] = fileparts(tempname());  % unique, and it leaves the experiment's random numbers alone
            fields = self.stamped('trial', name, 'trial_id', id, 'layout', GazeStream.listed(layout), varargin{:});
            try
                self.command('trial.start', fields);
            catch failure
                if GazeStream.is_outage(failure)  % It may yet open, and must not block the next.
                    self.keep('trial.end', struct('trial_id', id, 'discard', true));
                end
                rethrow(failure);
            end
            [self.open_trial, self.trial_id, self.ended_s, self.refusal] = deal(fields.trial, id, [], []);
        end

        function update_layout(self, layout, varargin)
            % Replace the open trial's layout, now or at 't_s'.
            fields = self.stamped('layout', GazeStream.listed(layout), varargin{:});
            self.tell('layout.update', self.in_trial(fields));
        end

        function marker(self, name, value, varargin)
            % Record that something happened, now or at 't_s'. VALUE may be left out, or be [].
            fields = self.stamped('name', num2str(name), varargin{:});
            if nargin > 2 && ~isempty(GazeStream.plain(value)), fields.value = GazeStream.plain(value); end
            self.tell('marker', fields);
        end

        function result = end_trial(self, varargin)
            % End the trial. Options are 't_s', 'variables', 'reason', 'correct', 'discard' and 'labels'.
            fields = self.in_trial(self.stamped(varargin{:}));
            % On a new socket an end means whichever trial is open, so this clears one that was left open.
            if isempty(self.trial_id) && isfield(fields, 'discard'), self.disconnect(); end
            self.ended_s = fields.t_s;
            try
                result = self.command('trial.end', fields);
            catch failure
                if GazeStream.is_outage(failure), self.keep('trial.end', fields); end
                if GazeStream.is_outage(failure) || strcmp(failure.identifier, 'gazestream:no_trial')
                    self.leave_trial();
                end
                rethrow(failure);
            end
            self.last_result = result;
            self.leave_trial();
        end

        function result = final_result(self, result, timeout_s)
            % The final result in place of a partial one, or [] if it has not come within TIMEOUT_S.
            deadline_s = self.now_s() + timeout_s;
            while result.partial
                if self.now_s() > deadline_s, result = []; return; end
                pause(0.05);
                result = self.command('trial.end', struct('trial_id', result.trial_id));
            end
        end

        function result = trial(self, name, layout, body, varargin)
            % Run the function BODY as a trial, which it may end itself. An error in it discards the trial.
            self.start_trial(name, layout, varargin{:});
            self.is_in_body = true;
            try
                body();
                if ~isempty(self.trial_id), self.end_trial(); end
            catch failure
                if ~isempty(self.trial_id)  % If only the options of its end were refused, the trial is whole.
                    fields = self.stamped('discard', isempty(self.ended_s));
                    if ~fields.discard, fields.t_s = self.ended_s; end
                    self.tell('trial.end', self.in_trial(fields));
                    self.leave_trial();
                end
                rethrow(failure);
            end
            result = self.last_result;
            if ~isempty(self.refusal), rethrow(self.refusal); end
        end

        function watch(self, name, on, varargin)
            % Watch for gaze to 'enter', 'leave' or 'dwell' on a place, or for a 'saccade'. It fires once.
            % Options are the place ('aoi', 'rect', 'ellipse' or 'polygon'), 'duration_s' and 't_s'.
            fields = self.stamped('name', num2str(name), 'on', char(on), varargin{:});
            self.watches(strcmp({self.watches.name}, fields.name)) = [];
            self.watches(end + 1) = struct('name', fields.name, 'fields', fields, 'trial_id', self.trial_id, 'trigger', []);
            try
                self.command('watch', fields);
            catch failure
                self.watches(end) = [];
                rethrow(failure);
            end
        end

        function trigger = fired(self, name)
            % The trigger of the watch of that name once it has come, and [] until then.
            if self.now_s() - self.failed_s >= self.REST_S
                try
                    self.poll_triggers(self.READ_S);
                catch
                    self.failed_s = self.now_s();
                end
            end
            trigger = [self.watches(strcmp({self.watches.name}, num2str(name))).trigger];
        end

        function trigger = wait(self, name, timeout_s)
            % The trigger as soon as it comes, or [] after TIMEOUT_S. The watch then stays in force.
            deadline_s = self.now_s() + timeout_s;
            trigger = self.fired(name);
            while isempty(trigger) && self.now_s() < deadline_s
                pause(0.0005);
                trigger = self.fired(name);
            end
        end

        function trigger = wait_for(self, name, on, timeout_s, varargin)
            % Make a watch and wait for its trigger. After TIMEOUT_S, cancel it and return [].
            self.watch(name, on, varargin{:});
            trigger = self.wait(name, timeout_s);
            self.cancel(name);
        end

        function cancel(self, name)
            % Cancel the watch of that name or, without a name, all that this client has made.
            chosen = true(size(self.watches));
            if nargin > 1, chosen = strcmp({self.watches.name}, num2str(name)); end
            cancelled = self.watches(chosen);
            self.watches(chosen) = [];
            for n = 1:numel(cancelled)
                if isempty(cancelled(n).trigger), self.tell('watch.cancel', self.stamped('name', cancelled(n).name)); end
            end
        end

        function result = drift_check(self, x_px, y_px, varargin)
            % Measure how far gaze is from a point. Options are 'apply', 'duration_s' (0.5) and 'participant'.
            fields = self.stamped('x_px', x_px, 'y_px', y_px, 'duration_s', 0.5, varargin{:});
            pause(fields.duration_s);
            fields.t_s = self.clock();
            result = self.command('drift.check', fields);
        end

        function results = validate(self, show, points, varargin)
            % Call SHOW(x_px, y_px) for each row of POINTS, and measure the gaze error there.
            for n = 1:size(points, 1)
                show(points(n, 1), points(n, 2));
                pause(1.3);  % the service measures the last half second, by when the eye has settled
                fields = self.stamped('x_px', points(n, 1), 'y_px', points(n, 2), 'first', n == 1, varargin{:});
                results(n) = self.command('validation.point', fields); %#ok<AGROW>
            end
        end
    end

    methods (Static)
        function aois = grid(rect, rows, columns)
            % AOIs named '1', '2' and so on that tile RECT (left, top, width, height), row by row.
            cell_px = [rect(3) / columns, rect(4) / rows];
            for n = rows * columns:-1:1
                corner = [rect(1), rect(2)] + cell_px .* [mod(n - 1, columns), floor((n - 1) / columns)];
                aois(n) = struct('name', num2str(n), 'rect', [corner, cell_px]);
            end
        end

        function area = aoi(name, bounds)
            % An AOI from a Psychtoolbox rectangle (left, top, right, bottom).
            area = struct('name', num2str(name), 'rect', GazeStream.sized(bounds(:)'));
        end

        function result = sentence(name, words, bounds)
            % A sentence from a cell array of words, and a row of Psychtoolbox BOUNDS for each.
            boxes = struct('text', words(:), 'rect', num2cell(GazeStream.sized(bounds), 2));
            result = struct('name', num2str(name), 'words', boxes);
        end
    end

    methods (Access = private)
        function t_s = now_s(self)
            t_s = feval(self.timer);
        end

        function synchronise(self, timeout_s)
            % Most of an exchange goes on sending, so time the answer's arrival and keep the promptest.
            for n = 1:3
                asked_s = self.now_s();
                reply = self.request('clock', '{}', timeout_s);
                answered_s = self.now_s();
                kept_s = self.offset_s - self.DRIFT * (answered_s - self.synchronised_s);
                if kept_s > reply.result.t_s - asked_s, kept_s = -Inf; end  % a clock has jumped
                self.offset_s = max(kept_s, reply.result.t_s - answered_s);
                self.synchronised_s = answered_s;
            end
        end

        function [message, age_s] = read(self, topic)
            message = [];
            age_s = Inf;
            if self.now_s() - self.failed_s < self.REST_S, return; end
            try
                if ~isempty(self.undelivered), self.deliver(self.READ_S); end
                reply = self.request('get', ['{"topic":' jsonencode(topic) '}'], self.READ_S);
            catch failure
                if strcmp(failure.identifier, 'gazestream:bad_request'), rethrow(failure); end
                self.failed_s = self.now_s();
                return;
            end
            if ~isempty(reply.age_s), age_s = reply.age_s; end
            if isfield(reply.result, 'type'), message = reply.result; end
        end

        function fields = stamped(self, varargin)
            % Stamped here, so that the time holds however late the command arrives.
            fields = struct();
            for n = 1:2:numel(varargin)
                [key, value] = varargin{n:n + 1};
                switch key
                    case {'trial', 'participant', 'item', 'study', 'aoi'}
                        value = num2str(value);
                    case {'practice', 'correct', 'discard', 'replace', 'apply'}
                        value = logical(value);
                    case 'variables'
                        value = GazeStream.plain_variables(value);
                end
                fields.(key) = value;
            end
            if ~isfield(fields, 't_s'), fields.t_s = self.clock(); end
        end

        function fields = in_trial(self, fields)
            if ~isempty(self.trial_id), fields.trial_id = self.trial_id; end
        end

        function leave_trial(self)
            % A watch that was made in a trial ends with it.
            if ~isempty(self.trial_id)
                is_waiting = cellfun(@isempty, {self.watches.trigger});
                self.watches(is_waiting & strcmp({self.watches.trial_id}, self.trial_id)) = [];
            end
            [self.open_trial, self.trial_id, self.is_in_body] = deal('', '', false);
        end

        function result = command(self, kind, fields)
            % Send a command after those that wait, and return its result.
            self.persist(@(left_s) self.deliver(left_s));
            reply = self.persist(@(left_s) self.request(kind, jsonencode(fields), left_s));
            result = reply.result;
        end

        function reply = persist(self, attempt)
            % Call ATTEMPT again and again while the service is unreachable, until the timeout.
            deadline_s = self.now_s() + self.timeout_s;
            while true
                try
                    reply = attempt(max(deadline_s - self.now_s(), self.READ_S));
                    self.failed_s = -Inf;
                    return;
                catch failure
                    if ~GazeStream.is_outage(failure) || self.now_s() >= deadline_s, rethrow(failure); end
                    pause(0.2);
                end
            end
        end

        function tell(self, kind, fields)
            % Send a command that has no result. If the service is away, keep it and let the experiment go on.
            if self.now_s() - self.failed_s < self.REST_S, self.keep(kind, fields); return; end
            try
                self.deliver(self.REST_S);
                self.request(kind, jsonencode(fields), self.REST_S);
            catch failure
                if GazeStream.is_outage(failure)
                    self.failed_s = self.now_s();
                    self.keep(kind, fields);
                elseif self.is_in_body
                    self.refusal = failure;
                else
                    rethrow(failure);
                end
            end
        end

        function keep(self, kind, fields)
            self.undelivered{end + 1} = {kind, jsonencode(fields)};
        end

        function count = deliver(self, timeout_s)
            count = numel(self.undelivered);
            for n = 1:count
                try
                    self.request(self.undelivered{1}{:}, timeout_s);
                catch failure
                    if GazeStream.is_outage(failure), rethrow(failure); end
                    warning(failure.identifier, '%s was refused: %s', self.undelivered{1}{1}, failure.message);
                end
                self.undelivered(1) = [];
            end
        end

        function poll_triggers(self, timeout_s)
            if ~self.has_java
                reply = self.request('subscribe', self.subscription(), timeout_s);
                messages = reply.result.messages;
                if ~iscell(messages), messages = num2cell(messages); end
                cellfun(@(message) self.take(message), messages);
                [self.session, self.seq] = deal(reply.result.session, reply.result.seq);
                return;
            end
            % Triggers are pushed, so only now and then must the service show that it is still there.
            if isempty(self.socket) || self.now_s() - self.synchronised_s > self.REST_S
                self.synchronise(timeout_s);
            elseif strncmpi(self.url, 'https', 5)  % Java cannot tell whether encrypted bytes have arrived.
                self.request('clock', '{}', timeout_s);
            end
            try
                while ~isempty(self.received) || self.socket.getInputStream().available() > 0
                    self.take(self.receive());
                end
            catch failure
                self.disconnect();
                rethrow(failure);
            end
        end

        function body = subscription(self)
            body = sprintf('{"topics":["trigger"],"since":%d,"session":"%s"}', self.seq, self.session);
        end

        function take(self, message)
            if ~strcmp(message.type, 'trigger'), return; end
            self.seq = message.seq;
            n = find(strcmp({self.watches.name}, message.name));
            % An earlier trigger is that of an earlier watch with the same name.
            if ~isempty(n) && message.t_s > self.watches(n).fields.t_s - 1e-6, self.watches(n).trigger = message; end
        end

        function reply = request(self, kind, body, timeout_s)
            try
                if self.has_java
                    reply = self.request_by_socket(kind, body, timeout_s);
                else
                    address = [self.url '/api/' kind self.query()];
                    reply = jsondecode(GazeStream.post_by_curl(address, self.headers(), body, timeout_s));
                end
            catch failure
                self.disconnect();
                error('gazestream:unreachable', 'No answer from %s. Is gazestream serving there? (%s)', ...
                    self.url, strtok(failure.message, char(10)));
            end
            if isfield(reply, 'code'), error(['gazestream:' reply.code], '%s', reply.message); end
        end

        function text = query(self)
            text = '';
            if ~isempty(self.stream), text = ['?stream=' sprintf('%%%02X', unicode2native(self.stream, 'UTF-8'))]; end
        end

        function pairs = headers(self)
            pairs = {'Content-Type', 'application/json'};
            if ~isempty(self.token), pairs(2, :) = {'Authorization', ['Bearer ' self.token]}; end
        end

        % With Java, requests go over one websocket (RFC 6455), which is many times quicker than HTTP.

        function reply = request_by_socket(self, kind, body, timeout_s)
            if isempty(self.socket)
                reply = self.connect(timeout_s);
                if isfield(reply, 'code'), self.disconnect(); return; end
            end
            self.socket.setSoTimeout(ceil(1000 * timeout_s));
            reply = self.exchange(kind, body);
        end

        function reply = connect(self, timeout_s)
            address = javaObject('java.net.URL', self.url);
            [host, port] = deal(char(address.getHost()), address.getPort());
            if port < 0, port = address.getDefaultPort(); end
            proxies = javaMethod('forName', 'java.lang.Class', 'java.net.Proxy');
            self.socket = javaObject('java.net.Socket', proxies.getField('NO_PROXY').get([]));
            self.socket.connect(javaObject('java.net.InetSocketAddress', host, int32(port)), ceil(1000 * timeout_s));
            self.socket.setTcpNoDelay(true);
            if strncmpi(self.url, 'https', 5)
                factory = javaMethod('getDefault', 'javax.net.ssl.SSLSocketFactory');
                self.socket = factory.createSocket(self.socket, host, int32(port), true);
                checks = self.socket.getSSLParameters();
                checks.setEndpointIdentificationAlgorithm('HTTPS');
                self.socket.setSSLParameters(checks);
            end
            self.socket.setSoTimeout(ceil(1000 * timeout_s));
            self.sink = javaObject('java.io.DataOutputStream', self.socket.getOutputStream());
            self.source = javaMethod('newChannel', 'java.nio.channels.Channels', self.socket.getInputStream());
            self.buffer = javaMethod('allocate', 'java.nio.ByteBuffer', 8192);
            reply = self.shake_hands(char(address.getAuthority()));
            if isempty(reply), reply = self.resume(); end
        end

        function refusal = shake_hands(self, host)
            pairs = [{'Host', host; 'Upgrade', 'websocket'; 'Connection', 'Upgrade'; 'Sec-WebSocket-Version', '13'; ...
                'Sec-WebSocket-Key', 'Z2F6ZXN0cmVhbSBjbGllbg=='}; self.headers()]';
            self.send(uint8(sprintf('GET /ws%s HTTP/1.1\r\n%s\r\n', self.query(), sprintf('%s: %s\r\n', pairs{:}))));
            while isempty(strfind(self.received, sprintf('\r\n\r\n'))), self.fill(numel(self.received) + 1); end
            [answer, self.received, refusal] = deal(self.received, '', []);
            if ~strncmp(answer, 'HTTP/1.1 101', 12)
                refusal = struct('code', 'bad_token', 'message', ['Is the token right? ' strtok(answer, char(13))]);
            end
        end

        function reply = resume(self)
            % Watches that were made outside a trial went with the last socket.
            reply = self.exchange('subscribe', self.subscription());
            if isfield(reply, 'code'), return; end
            if ~strcmp(reply.result.session, self.session)
                [self.session, self.seq] = deal(reply.result.session, reply.result.seq);
            end
            reply = self.exchange('clock', '{}');  % answered after the triggers that were missed
            for n = 1:numel(self.watches)
                if isempty(self.watches(n).trial_id) && isempty(self.watches(n).trigger)
                    self.exchange('watch', jsonencode(rmfield(self.watches(n).fields, 't_s')));
                end
            end
        end

        function disconnect(self)
            if ~isempty(self.socket), self.socket.close(); end
            [self.socket, self.received] = deal([], '');
        end

        function reply = exchange(self, kind, body)
            self.number = self.number + 1;
            text = sprintf('{"type":"%s","id":%d}', kind, self.number);
            if numel(body) > 2, text = [text(1:end - 1) ',' body(2:end)]; end
            if any(text > 127), text = unicode2native(text, 'UTF-8'); end
            count = numel(text);
            if count < 126
                head = [129, 128 + count];
            elseif count < 65536
                head = [129, 254, floor(count / 256), mod(count, 256)];
            else
                head = [129, 255, mod(floor(count ./ 256 .^ (7:-1:0)), 256)];
            end
            self.send([uint8(head), uint8([0 0 0 0]), uint8(text)]);  % A mask of zeros leaves the text as it is.
            while true
                reply = self.receive();
                if isfield(reply, 'id') && ~isempty(reply.id) && reply.id == self.number, return; end
                self.take(reply);
            end
        end

        function send(self, bytes)
            self.sink.write(typecast(bytes, 'int8'), int32(0), int32(numel(bytes)));
        end

        function message = receive(self)
            self.fill(2);
            [head, count, first] = deal(double(self.received(1)), double(self.received(2)), 3);
            if count >= 126
                width = 2 + 6 * (count - 126);
                first = 3 + width;
                self.fill(first - 1);
                count = double(self.received(3:first - 1)) * (256 .^ (width - 1:-1:0))';
            end
            self.fill(first + count - 1);
            text = self.received(first:first + count - 1);
            self.received = self.received(first + count:end);
            if head ~= 129, error('gazestream:closed', 'the connection was closed'); end
            if any(text > 127), text = native2unicode(uint8(text), 'UTF-8'); end
            message = jsondecode(text);
        end

        function fill(self, count)
            % Wait until COUNT bytes have been received. They are kept one to a character.
            missing = count - numel(self.received);
            if missing <= 0, return; end
            parts = {self.received};
            while missing > 0
                self.buffer.clear();
                arrived = self.source.read(self.buffer);
                if arrived < 0, error('gazestream:closed', 'the connection was closed'); end
                bytes = self.buffer.array();
                parts{end + 1} = char(typecast(bytes(1:arrived)', 'uint8')); %#ok<AGROW>
                missing = missing - arrived;
            end
            self.received = [parts{:}];
        end
    end

    methods (Static, Access = private)
        function yes = is_outage(failure)
            yes = strcmp(failure.identifier, 'gazestream:unreachable');
        end

        function value = plain(value)
            % What a variable or a marker can hold. NaN is missing, and an array becomes text.
            if isa(value, 'string'), value = char(value); end
            if ischar(value) || isempty(value), return; end
            if ~isscalar(value) || iscell(value) || isstruct(value)
                value = jsonencode(value);
            elseif ~isfinite(value)
                value = [];
            end
        end

        function variables = plain_variables(given)
            if isstruct(given)
                [names, items] = deal(fieldnames(given), struct2cell(given));
            else
                [names, items] = deal(keys(given), values(given));
            end
            variables = containers.Map();
            for n = 1:numel(names)
                value = GazeStream.plain(items{n});
                if ischar(value) || ~isempty(value), variables(names{n}) = value; end
            end
            if variables.Count == 0, variables = struct(); end
        end

        function text = post_by_curl(address, headers, body, timeout_s)
            % webwrite hides the service's error messages, and Octave's cannot send JSON at all.
            % Everything goes through a file, so that the shell never sees users' text or the token.
            limit = sprintf('%.3f', timeout_s);
            settings = {'url', address; 'data-raw', body; 'max-time', limit; 'noproxy', '*'};
            for n = 1:size(headers, 1)
                settings(end + 1, :) = {'header', [headers{n, 1} ': ' headers{n, 2}]}; %#ok<AGROW>
            end
            settings = strrep(strrep(settings', '\', '\\'), '"', '\"');
            file = tempname();
            removal = onCleanup(@() delete(file));
            if isunix() && size(headers, 1) > 1, system(['umask 077; touch "' file '"']); end
            id = fopen(file, 'w');
            fwrite(id, unicode2native(sprintf('%s = "%s"\n', settings{:}), 'UTF-8'));
            fclose(id);
            [failed, text] = system(['curl -q -sS --stderr - -K "' file '"']);
            if failed, error('gazestream:curl', '%s', text); end
        end

        function layout = listed(layout)
            % jsonencode writes a struct array of one element as an object, but a cell array as a list.
            for key = {'aois', 'sentences', 'words'}
                if ~isfield(layout, key{1}), continue; end
                items = layout.(key{1});
                if ~iscell(items), items = num2cell(items); end
                for n = 1:numel(items)
                    items{n} = GazeStream.listed(items{n});
                end
                layout.(key{1}) = items(:)';
            end
        end

        function rects = sized(bounds)
            rects = [bounds(:, 1:2), bounds(:, 3:4) - bounds(:, 1:2)];
        end
    end
end

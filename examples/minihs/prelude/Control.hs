-- Monads

class Functor f where fmap :: (a -> b) -> f a -> f b

class Functor f => Applicative f where
  pure :: a -> f a
  (<*>) :: f (a -> b) -> f a -> f b

class Applicative m => Monad m where
  (>>=) :: m a -> (a -> m b) -> m b
  return :: a -> m a
  return = pure
  -- The result of a do-block when a pattern does not match.
  mismatch :: m a
  mismatch = error "Pattern match failure in do expression"

instance Functor [] where fmap = map
instance Applicative [] where { pure x = [x]; (<*>) = ap }
instance Monad [] where { xs >>= f = concatMap f xs; mismatch = [] }
instance Functor Maybe where fmap = liftM
instance Applicative Maybe where { pure = Just; (<*>) = ap }
instance Monad Maybe where { m >>= f = maybe Nothing f m; mismatch = Nothing }
instance Functor (Either e) where fmap = liftM
instance Applicative (Either e) where { pure = Right; (<*>) = ap }
instance Monad (Either e) where m >>= f = either Left f m

f <$> m = fmap f m
a <* b = const <$> a <*> b
a *> b = const id <$> a <*> b
a >> b = a >>= \_ -> b
liftM f m = m >>= \x -> return (f x)
ap mf m = mf >>= \f -> liftM f m
when condition action = if condition then action else pure ()
unless condition = when (not condition)
mapM_ f (x : xs) = f x >> mapM_ f xs
mapM_ _ _ = return ()
mapM f (x : xs) = f x >>= \y -> liftM (y :) (mapM f xs)
mapM _ _ = return []
forM_ xs f = mapM_ f xs
forM xs f = mapM f xs
sequence actions = mapM id actions
sequence_ actions = mapM_ id actions
replicateM n action = sequence (replicate n action)
replicateM_ n action = sequence_ (replicate n action)
foldM f z (x : xs) = f z x >>= \next -> foldM f next xs
foldM _ z _ = return z
zipWithM_ f xs ys = sequence_ (zipWith f xs ys)
void action = fmap (const ()) action
f =<< m = m >>= f
forever action = action >>= \_ -> forever action

-- Input and output. An action performs its effect when it is applied to the world and its result is matched.

data Done a = Done a
newtype IO a = IO (() -> Done a)

perform (IO action) = action
unsafePerformIO action = case perform action () of Done x -> x

instance Functor IO where fmap = liftM
instance Applicative IO where { pure x = IO (\_ -> Done x); (<*>) = ap }
instance Monad IO where m >>= f = IO (\world -> case perform m world of Done x -> perform (f x) world)

foreign import prim "minihs_put" putByte :: CInt -> CInt -> IO ()
foreign import ccall "getchar" getByte :: IO CInt
foreign import ccall "exit" exit :: CInt -> IO ()

data Handle = Handle Int
stdout = Handle 1
stderr = Handle 2

utf8 n
  | n < 0x80 = [n]
  | n < 0x800 = encode 0xc0 1
  | n < 0x10000 = encode 0xe0 2
  | otherwise = encode 0xf0 3
  where encode lead more = lead + shiftR n (6 * more) : [0x80 + shiftR n (6 * i) .&. 63 | i <- [more - 1, more - 2 .. 0]]

hPutStr (Handle file) text = mapM_ (putByte (toCInt file) . toCInt) (concatMap (utf8 . ord) text)
hPutStrLn handle text = hPutStr handle (text ++ "\n")
putChar c = putStr [c]
putStr text = hPutStr stdout text
putStrLn text = hPutStrLn stdout text
print x = putStrLn (show x)

-- The next character, or -1 at the end of the input.
getCode :: IO Int
getCode = liftM fromCInt getByte >>= decode
  where
    decode n | n < 0xc0 = return n | n < 0xe0 = more (n - 0xc0) | n < 0xf0 = more (n - 0xe0) >>= more
             | otherwise = more (n - 0xf0) >>= more >>= more
    more high = liftM (\low -> high * 64 + fromCInt low .&. 63) getByte

getLine, getContents :: IO String
getLine = getCode >>= \n -> if n < 0 then error "getLine: end of file" else rest n
  where rest n = if n < 0 || n == ord '\n' then return "" else liftM (chr n :) (getCode >>= rest)
getContents = IO (\_ -> Done (unsafePerformIO (getCode >>= rest)))
  where rest n = if n < 0 then return "" else liftM (chr n :) getContents

readLn :: Read a => IO a
readLn = getLine >>= evaluate . read
interact f = getContents >>= putStr . f

-- Exceptions. The compiler generates every instance of Typeable, whose one method returns the name of the type.

class Typeable a where typeOf :: a -> Ptr

data Dynamic
data SomeException = SomeException String String Dynamic
data ErrorCall = ErrorCall String
data PatternMatchFail = PatternMatchFail String
data ArithException = Overflow | DivideByZero deriving (Eq)
data NonTermination = NonTermination
data BlockedIndefinitelyOnMVar = BlockedIndefinitelyOnMVar

class (Typeable e, Show e) => Exception e where
  toException :: e -> SomeException
  fromException :: SomeException -> Maybe e
  toException e = SomeException (unpack (typeOf e)) (show e) (unsafeCoerce e)
  fromException (SomeException name _ payload) = check (unsafeCoerce payload)
    where check e = if unpack (typeOf e) == name then Just e else Nothing

instance Exception SomeException where { toException = id; fromException = Just }
instance Exception ErrorCall
instance Exception PatternMatchFail
instance Exception ArithException
instance Exception NonTermination
instance Exception BlockedIndefinitelyOnMVar
instance Show SomeException where show (SomeException _ text _) = text
instance Show ErrorCall where show (ErrorCall text) = text
instance Show PatternMatchFail where show (PatternMatchFail text) = text
instance Show ArithException where show e = if e == Overflow then "arithmetic overflow" else "divide by zero"
instance Show NonTermination where show _ = "<<loop>>"
instance Show BlockedIndefinitelyOnMVar where show _ = "thread blocked indefinitely in an MVar operation"

-- An object of the runtime, which is passed along and never evaluated.
data Object a

-- An action in the form that the runtime runs.
data Action a

foreign import prim "stg_ap_0_fast" unsafeCoerce :: a -> b
foreign import prim "stg_raisezh" raise :: SomeException -> a
foreign import prim "stg_catchzh" catchAction :: Action a -> (SomeException -> Action a) -> Done a
foreign import prim "minihs_action" asAction :: IO a -> Action a
foreign import prim "minihs_isLoop" isLoop :: SomeException -> Bool
foreign import prim "minihs_isDeadlock" isDeadlock :: SomeException -> Bool

throw :: Exception e => e -> a
throw e = raise (toException e)
throwIO e = IO (\_ -> throw e)
evaluate x = IO (\_ -> x `seq` Done x)

error :: String -> a
error text = throw (ErrorCall text)
undefined :: a
undefined = error "Prelude.undefined"
matchError :: Ptr -> a
matchError text = throw (PatternMatchFail (unpack text))

catch :: Exception e => IO a -> (e -> IO a) -> IO a
catch action handler = IO (\_ -> catchAction (asAction action) (\thrown -> asAction (recover (translate thrown))))
  where
    recover e = maybe (throwIO e) handler (fromException e)
    translate thrown
      | isLoop thrown = toException NonTermination
      | isDeadlock thrown = toException BlockedIndefinitelyOnMVar
      | otherwise = thrown

handle handler action = catch action handler
try action = catch (liftM Right action) (return . Left)
finally action after = catch action (\e@(SomeException _ _ _) -> after >> throwIO e) <* after

bracket acquire release use = acquire >>= \resource -> finally (use resource) (release resource)

report (SomeException _ text _) = hPutStrLn stderr text

runMain :: IO a -> ()
runMain main = unsafePerformIO (catch (main >> return ()) (\e -> report e >> exit (toCInt 1)))

-- References and threads

data IORef a = IORef (Object a)
data MVar a = MVar (Object a)
data ThreadId = ThreadId (Object ())

foreign import prim "stg_newMutVarzh" newCell :: a -> IO (Object a)
foreign import prim "stg_readMutVarzh" readCell :: Object a -> IO a
foreign import prim "stg_writeMutVarzh" writeCell :: Object a -> a -> IO ()
foreign import prim "stg_newMVarzh" newBox :: IO (Object a)
foreign import prim "stg_takeMVarzh" takeBox :: Object a -> IO a
foreign import prim "stg_readMVarzh" readBox :: Object a -> IO a
foreign import prim "stg_putMVarzh" putBox :: Object a -> a -> IO ()
foreign import prim "stg_forkzh" fork :: Action () -> IO (Object ())
foreign import prim "stg_yieldzh" yield :: IO ()
foreign import prim "minihs_collect" performMajorGC :: IO ()
foreign import prim "minihs_delay" delay :: CInt -> IO ()

newIORef x = newCell x >>= \cell -> return (IORef cell)
readIORef (IORef cell) = readCell cell
writeIORef (IORef cell) x = writeCell cell x
modifyIORef ref f = readIORef ref >>= \x -> writeIORef ref (f x)
modifyIORef' ref f = readIORef ref >>= \x -> writeIORef ref $! f x

newEmptyMVar :: IO (MVar a)
newEmptyMVar = newBox >>= \box -> return (MVar box)
newMVar x = newEmptyMVar >>= \var -> putMVar var x >> return var
takeMVar (MVar box) = takeBox box
readMVar (MVar box) = readBox box
putMVar (MVar box) x = putBox box x
withMVar var = bracket (takeMVar var) (putMVar var)
modifyMVar_ var f = takeMVar var >>= \x -> catch (f x) (\e@(SomeException _ _ _) -> putMVar var x >> throwIO e) >>= putMVar var
threadDelay n = when (n > 0) (delay (toCInt (min n 1000000000)) >> threadDelay (n - 1000000000))

forkIO :: IO () -> IO ThreadId
forkIO action = case asAction (catch (catch action (\BlockedIndefinitelyOnMVar -> return ())) report) of
  !start -> fork start >>= \thread -> return (ThreadId thread)
